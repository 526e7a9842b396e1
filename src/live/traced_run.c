#include "live/traced_run.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "live/run.h"
#include "session/listing.h"
#include "session/trace_folder.h"

const struct preload_helper *preload_helper_find(const char *name)
{
	static const struct preload_helper helpers[] = {
		{ "libc", "lttng_ust_libc:*", false },
		{ "pthread", "lttng_ust_pthread:*", false },
		{ "functions", "lttng_ust_cyg_profile:*", true },
		{ "functions-fast", "lttng_ust_cyg_profile_fast:*", true },
		{ "dl", "lttng_ust_dl:*", false },
	};

	for (size_t i = 0; i < COUNT_OF(helpers); i++) {
		if (!strcmp(helpers[i].name, name))
			return &helpers[i];
	}
	return NULL;
}

/* It is in ../lib once Sonde is installed, and in lib in the build folder. */
struct error *preload_helper_use(const struct preload_helper *helper)
{
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
	const char *earlier = getenv("LD_PRELOAD");

	for (int is_installed = 1; program && is_installed >= 0; is_installed--) {
		AUTO_FREE char *place = string_format(
			"%.*s%slib/libsonde-trace-%s.so", (int)(text_base_name(program) - program),
			program, is_installed ? "../" : "", helper->name);
		AUTO_FREE char *path = realpath(place, NULL);

		if (path && strpbrk(path, ": "))
			return error_create("LD_PRELOAD cannot name %s; install Sonde where the "
					    "path has no space or colon",
					    path);
		if (path) {
			AUTO_FREE char *list = string_format("%s%s%s", path, earlier ? ":" : "",
							     earlier ? earlier : "");

			setenv("LD_PRELOAD", list, 1);
			return NULL;
		}
	}
	return error_create("the helper libsonde-trace-%s.so is not in the lib folder beside "
			    "Sonde's; run `make install`",
			    helper->name);
}

static struct error *start_session(struct session_config *config)
{
	LOCAL_SESSIONS(sessions);
	struct session *session = NULL;
	struct error *error = sessions_init(&sessions);

	error = error ? error : trace_folder_prepare(config->output);
	if (error) {
		free(config);
		return error;
	}
	/* A rule that is refused leaves no empty trace behind this way. */
	TRY(sessions_add(&sessions, config, &session));
	config->is_active = config->was_started = true;
	error = sessions_commit(&sessions, session);
	if (error)
		error_discard(sessions_remove(&sessions, session, NULL));
	return error;
}

static struct error *end_session(const char *name, bool is_quiet)
{
	LOCAL_SESSIONS(sessions);
	struct session *session = NULL;
	struct drainer_reply counts = { 0 };
	uint64_t kept = 0;
	LOCAL_BUFFER(word);

	TRY(sessions_init(&sessions));
	TRY(sessions_find(&sessions, name, &session));
	AUTO_FREE char *output = string_copy(session->config->output);

	TRY(sessions_remove(&sessions, session, &counts));
	for (size_t i = 0; i < MOST_CHANNELS; i++)
		kept += counts.kept[i];
	report_lost_events(&counts);
	text_append_shell_word(&word, output);
	if (!is_quiet && kept)
		message("wrote %" PRIu64 " event%s; `sonde trace view %s` prints the trace", kept,
			text_plural(kept), buffer_text(&word));
	else if (!is_quiet)
		message("%s has no events; check the rules, and that the program is linked with "
			"libsonde-trace",
			output);
	return NULL;
}

/* A command that is itself recorded keeps the outer tag, and so joins both sessions. */
static uint64_t choose_tag(void)
{
	const char *inherited = getenv(TAG_VARIABLE);
	uint64_t tag = inherited ? strtoull(inherited, NULL, 16) : 0;
	AUTO_FREE char *text = string_format("%" PRIx64, tag ? tag : clock_now());

	setenv(TAG_VARIABLE, text, 1);
	return strtoull(text, NULL, 16);
}

struct error *run_traced(struct session_config *owned, char **command, bool is_quiet, int *status)
{
	AUTO_FREE struct session_config *config = owned;
	AUTO_FREE char *name = string_format("record-%d-%" PRIx64, getpid(), clock_now());
	const struct target target = { .command = command };
	CLEANUP(signals_deinit) struct signals signals;
	CLEANUP(run_deinit) struct run run;

	snprintf(config->name, sizeof(config->name), "%s", name);
	config->tag = choose_tag();
	config->recorder = getpid();
	signals_init(&signals);
	TRY(run_init(&run, &target, &signals, STREAMS_SHARED, RUN_TO_COUNT));
	config->command = run.child.pid;
	TRY(start_session(TAKE(config)));
	struct error *error = run_begin(&run, 0);

	if (!error)
		run_outlast(&run);
	*status = run_status(&run);
	struct error *ending = end_session(name, is_quiet || error);

	if (error)
		error_destroy(ending);
	return error ? error : ending;
}
