#include "live/recorder.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "capture/capture.h"
#include "capture/child.h"
#include "live/signals.h"
#include "live/summary.h"
#include "model/recording_writer.h"
#include "symbols/debuginfod.h"
#include "symbols/late_names.h"

/* With the capture's own delay, a kill then loses well under a second. */
#define FLUSH_INTERVAL (500 * MILLISECOND)
#define EXIT_CHECK_INTERVAL (50 * MILLISECOND)
#define COMMAND_GRACE (2 * SECOND)
#define NAMES_STEP (200 * MILLISECOND)
/* `timeout` signals twice at once. Only a later signal means that the user will not wait. */
#define REPEAT_SIGNAL_DELAY (500 * MILLISECOND)

struct recorder {
	const struct recording_plan *plan;
	struct profile *profile;
	struct output *file;
	struct recording_writer *writer;
	struct sample_sink sink;
	struct coverage coverage;
	struct signals signals;
	struct child child;
	struct capture *capture;
	bool was_stopped; /* by a signal or the duration, not by the target */
};

void recording_plan_deinit(struct recording_plan *plan)
{
	target_deinit(&plan->target);
	vector_deinit(&plan->sampling.events);
	arena_deinit(&plan->texts);
}

static void accept_sample(void *context, const struct sample *sample)
{
	struct recorder *recorder = context;

	coverage_add(&recorder->coverage, recorder->profile, sample);
	if (recorder->writer)
		recording_writer_add(recorder->writer, sample);
	else
		recorder->sink.accept(recorder->sink.context, sample);
}

static struct error *flush(struct recorder *recorder)
{
	return recorder->writer ? recording_writer_flush(recorder->writer) : NULL;
}

static struct error *start(struct recorder *recorder)
{
	const struct recording_plan *plan = recorder->plan;
	const struct target *target = &plan->target;

	TRY(target_check(target));
	if (target->command)
		TRY(child_init(&recorder->child, target->command, &recorder->signals.inherited_mask,
			       plan->stdout_is_taken));
	summary_add_facts(recorder->profile, plan);
	TRY(capture_create(target, target_is_command(target) ? recorder->child.pid : 0,
			   &plan->sampling, recorder->profile,
			   (struct sample_sink){ accept_sample, recorder }, &recorder->capture));
	/* A disk that is already full should stop the command from being run at all. */
	TRY(flush(recorder));
	if (!plan->is_quiet)
		summary_announce(recorder->profile, plan);
	capture_start(recorder->capture);
	if (target->command)
		TRY(child_release(&recorder->child));
	return recorder->file ? output_publish(recorder->file, KEEP_EARLIER_AS_OLD) : NULL;
}

static void show_progress(const struct recorder *recorder)
{
	const struct profile *profile = recorder->profile;

	if (!recorder->plan->is_quiet)
		message_progress("%.0f s, %" PRIu64 " samples, %" PRIu64 " lost; Ctrl-C ends it",
				 seconds_of(profile->end_time - profile->start_time),
				 recorder->coverage.samples, profile->losses[LOSS_SAMPLES]);
}

static struct error *sample_until_done(struct recorder *recorder)
{
	const struct recording_plan *plan = recorder->plan;
	uint64_t now = recorder->profile->start_time;
	uint64_t deadline = plan->duration ? now + plan->duration : UINT64_MAX;
	uint64_t next_flush = now + FLUSH_INTERVAL;
	uint64_t next_exit_check = now;

	for (;;) {
		capture_step(recorder->capture, recorder->signals.fd, MIN(deadline, next_flush));
		now = clock_now();
		recorder->was_stopped = signals_ask_to_stop(&recorder->signals) || now >= deadline;
		if (recorder->was_stopped ||
		    (plan->target.command && child_wait(&recorder->child, 0)))
			return NULL;
		if (now >= next_exit_check) {
			if (target_has_exited(&plan->target))
				return NULL;
			next_exit_check = now + EXIT_CHECK_INTERVAL;
		}
		if (now >= next_flush) {
			capture_tidy(recorder->capture);
			TRY(flush(recorder));
			show_progress(recorder);
			next_flush = now + FLUSH_INTERVAL;
		}
	}
}

/* Sonde started the command, so it ends it, as perf does. It never kills it outright. */
static void end_command(struct recorder *recorder)
{
	struct child *child = &recorder->child;

	if (child_wait(child, recorder->signals.came_from_terminal ? COMMAND_GRACE : 0))
		return;
	recorder->was_stopped = true;
	kill(child->pid, SIGTERM);
	if (!child_wait(child, COMMAND_GRACE))
		message("%s did not end on SIGTERM, and still runs as process %d", child->program,
			child->pid);
}

/* The recording has failed, which is no reason to disturb the command. */
static void outlast_command(struct recorder *recorder)
{
	const struct recording_plan *plan = recorder->plan;

	while (target_is_command(&plan->target) &&
	       !child_wait(&recorder->child, EXIT_CHECK_INTERVAL)) {
		if (signals_ask_to_stop(&recorder->signals) ||
		    (plan->duration &&
		     clock_now() >= recorder->profile->start_time + plan->duration))
			break;
	}
	end_command(recorder);
}

static struct error *await_names(struct recorder *recorder)
{
	uint64_t impatient_from = clock_now() + REPEAT_SIGNAL_DELAY;

	while (!capture_await_names(recorder->capture, NAMES_STEP)) {
		TRY(flush(recorder));
		if (signals_ask_to_stop(&recorder->signals) && clock_now() >= impatient_from)
			break;
		if (!recorder->plan->is_quiet)
			message_progress(
				"reading debug data for names; Ctrl-C leaves the rest unnamed");
	}
	return NULL;
}

static struct error *finish(struct recorder *recorder)
{
	TRY(flush(recorder));
	end_command(recorder);
	TRY(await_names(recorder));
	capture_destroy(TAKE(recorder->capture));
	if (debuginfod_is_configured()) {
		TRY(flush(recorder));
		(void)signals_ask_to_stop(&recorder->signals);
		late_names_apply(recorder->profile,
				 (struct debug_search){ OWN_ROOT, .may_download = true }, NULL);
	}
	return recorder->writer ? recording_writer_finish(recorder->writer) : NULL;
}

static struct error *record(struct recorder *recorder)
{
	struct error *error = sample_until_done(recorder);
	uint64_t event_count = capture_stop(recorder->capture);

	if (!error)
		error = finish(recorder);
	message_clear_progress();
	if (error && error->number != EPIPE)
		return error_advise(error, "what was recorded until then can still be read");
	if (!error && !recorder->plan->is_quiet)
		summary_print(recorder->profile, &recorder->coverage, &recorder->plan->target,
			      event_count);
	return error;
}

struct error *recorder_run(const struct recording_plan *plan, struct profile *profile,
			   struct output *file, struct sample_sink sink, int *status)
{
	struct recorder recorder = { .plan = plan,
				     .profile = profile,
				     .file = file,
				     .sink = sink,
				     .child = { .channel = -1 } };

	signals_init(&recorder.signals);
	if (file)
		recorder.writer = recording_writer_create(profile, file);
	struct error *error = start(&recorder);

	if (!error)
		error = record(&recorder);
	else
		*status = recorder.child.status;
	capture_destroy(recorder.capture);
	if (!error)
		*status = recorder.was_stopped ? 0 : recorder.child.status;
	else if (recorder.child.channel < 0)
		outlast_command(&recorder);
	child_deinit(&recorder.child);
	recording_writer_destroy(recorder.writer);
	coverage_deinit(&recorder.coverage);
	signals_deinit(&recorder.signals);
	return error;
}
