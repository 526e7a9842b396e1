#include "symbols/files/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/dynamic_library.h"
#include "base/memory.h"
#include "base/message.h"

#define TIMEOUT (2 * SECOND)

static struct {
	__typeof__(debuginfod_begin) *debuginfod_begin;
	__typeof__(debuginfod_end) *debuginfod_end;
	__typeof__(debuginfod_set_progressfn) *debuginfod_set_progressfn;
	__typeof__(debuginfod_find_debuginfo) *debuginfod_find_debuginfo;
} library;

bool debuginfod_is_configured(void)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	return servers && *servers;
}

struct error *debuginfod_load_library(void)
{
	const struct dynamic_library_function functions[] = {
		DYNAMIC_LIBRARY_FUNCTION(library, debuginfod_begin),
		DYNAMIC_LIBRARY_FUNCTION(library, debuginfod_end),
		DYNAMIC_LIBRARY_FUNCTION(library, debuginfod_set_progressfn),
		DYNAMIC_LIBRARY_FUNCTION(library, debuginfod_find_debuginfo),
	};

	return dynamic_library_load("debuginfod", "libdebuginfod.so.1", "libdebuginfod1", functions,
				    COUNT_OF(functions));
}

/* Loads libdebuginfod. It tries once, and so complains once. */
static bool has_library(void)
{
	static bool was_tried;

	if (!was_tried) {
		struct error *error = debuginfod_load_library();

		was_tried = true;
		if (error)
			message("DEBUGINFOD_URLS is set, but %s", error->message);
		error_destroy(error);
	}
	return library.debuginfod_find_debuginfo;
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
	if (unannounced && clock_now() - started_at > TIMEOUT)
		message("waiting for debuginfod to send the names in %s; unset DEBUGINFOD_URLS to "
			"do without",
			TAKE(unannounced));
	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

int debuginfod_fetch(const char *build_id, const char *name_for_progress)
{
	if (!debuginfod_is_configured() || is_interrupted(NULL, 0, 0) || !has_library())
		return -1;
	debuginfod_client *client = library.debuginfod_begin();

	if (!client)
		return -1;
	message_progress("asking debuginfod for the names in %s", name_for_progress);
	unannounced = name_for_progress;
	started_at = clock_now();
	library.debuginfod_set_progressfn(client, is_interrupted);
	int fd =
		library.debuginfod_find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);

	unannounced = NULL;
	library.debuginfod_end(client);
	message_clear_progress();
	return MAX(fd, -1);
}
