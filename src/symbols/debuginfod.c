#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/message.h"

#define LIBRARY "libdebuginfod.so.1"
#define PATIENCE (2 * SECOND)

static struct {
	bool was_tried;
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_set_progressfn) *set_progress;
	__typeof__(debuginfod_find_debuginfo) *find;
} library;

bool debuginfod_is_configured(void)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	return servers && *servers;
}

static bool load_library(void)
{
	if (library.was_tried)
		return library.find;
	library.was_tried = true;
	void *handle = dlopen(LIBRARY, RTLD_NOW);

	if (!handle) {
		message("DEBUGINFOD_URLS is set, but " LIBRARY
			" is missing; install libdebuginfod1");
		return false;
	}
	library.begin = dlsym(handle, "debuginfod_begin");
	library.end = dlsym(handle, "debuginfod_end");
	library.set_progress = dlsym(handle, "debuginfod_set_progressfn");
	if (library.begin && library.end && library.set_progress)
		library.find = dlsym(handle, "debuginfod_find_debuginfo");
	return library.find;
}

/* The download in hand, until the user has been told that it is slow. */
static const char *unannounced;
static uint64_t started_at;

static int is_interrupted(debuginfod_client *client, long done, long total)
{
	sigset_t pending;

	(void)client;
	(void)done;
	(void)total;
	if (unannounced && clock_now() - started_at > PATIENCE)
		message("waiting for debuginfod to send the names in %s; unset DEBUGINFOD_URLS to "
			"do without",
			TAKE(unannounced));
	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

int debuginfod_fetch(const char *build_id, const char *name_for_progress)
{
	if (!debuginfod_is_configured() || is_interrupted(NULL, 0, 0) || !load_library())
		return -1;
	debuginfod_client *client = library.begin();

	if (!client)
		return -1;
	message_progress("asking debuginfod for the names in %s", name_for_progress);
	unannounced = name_for_progress;
	started_at = clock_now();
	library.set_progress(client, is_interrupted);
	int fd = library.find(client, (const unsigned char *)build_id, 0, NULL);

	unannounced = NULL;
	library.end(client);
	message_clear_progress();
	return MAX(fd, -1);
}
