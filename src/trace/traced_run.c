#include "trace/traced_run.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "capture/target/target_run.h"
#include "trace/loss_report.h"
#include "trace/sessions.h"
#include "trace/transient_session.h"

static struct error *end_session(const char *name, const char *output, bool is_quiet, int *status)
{
	struct drainer_reply counts = { 0 };
	uint64_t kept = 0;
	LOCAL_BUFFER(word);

	TRY(transient_session_end(name, &counts));
	for (size_t i = 0; i < MOST_CHANNELS; i++)
		kept += counts.kept[i];
	bool has_losses = report_losses(&counts);

	if (!*status && (counts.unwritten || *counts.warning))
		*status = EXIT_FAILURE;
	text_append_shell_word(&word, output);
	if (!is_quiet && kept)
		message("wrote %" PRIu64 " event%s; `sonde trace view %s` prints the trace", kept,
			text_plural(kept), buffer_text(&word));
	else if (!is_quiet && has_losses)
		message("%s has no events", output);
	else if (!is_quiet)
		message("%s has no events; check the rules, and that the program is linked with "
			"libsonde-trace (if that was 1.0's static library, link it again)",
			output);
	return NULL;
}

static bool has_channel_that_blocks(const struct session_config *config)
{
	each_channel(channel, config) {
		if (channel->when_full == FULL_BLOCKS)
			return true;
	}
	return false;
}

/* On a blocking channel the command would wait for a dead drainer, and Sonde for the command. */
static void keep_drainer_alive(struct target_run *run)
{
	while (!target_run_is_over(run)) {
		target_run_sleep(run, clock_now() + SECOND);
		sessions_recover();
	}
}

struct error *run_traced(struct session_config *owned, char **command, bool is_quiet, int *status)
{
	AUTO_FREE struct session_config *config = owned;
	AUTO_FREE char *name = transient_session_prepare(config, "record-", true);
	AUTO_FREE char *output = string_copy(config->output);
	bool blocks = has_channel_that_blocks(config);
	const struct target target = { .command = command };
	CLEANUP(signals_deinit) struct signals signals;
	CLEANUP(target_run_deinit) struct target_run run;

	signals_init(&signals);
	TRY(target_run_init(&run, &target, &signals, STREAMS_SHARED, RUN_TO_COUNT));
	config->command = run.child.pid;
	TRY(transient_session_start(TAKE(config)));
	struct error *error = target_run_begin(&run, 0);

	if (!error && blocks)
		keep_drainer_alive(&run);
	if (!error)
		target_run_await_command(&run);
	*status = target_run_status(&run);
	struct error *ending = end_session(name, output, is_quiet || error, status);

	if (error)
		error_destroy(ending);
	return error ? error : ending;
}
