#include "record/recorder.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "capture/capture.h"
#include "capture/target/target_run.h"
#include "formats/ctf/import.h"
#include "model/open_waits.h"
#include "record/embedded_trace.h"
#include "record/summary.h"
#include "recording/writer.h"
#include "symbols/files/debuginfod.h"
#include "symbols/resymbolize.h"
#include "unwind/resolver.h"

/* With the capture's own delay, a kill then loses well under a second. */
#define FLUSH_INTERVAL (500 * MILLISECOND)
#define SYMBOLS_STEP (200 * MILLISECOND)
/* `timeout` signals twice at once. Only a later signal means that the user will not wait. */
#define REPEAT_SIGNAL_DELAY (500 * MILLISECOND)

struct recorder {
	const struct record_options *options;
	struct profile *profile;
	struct output *file;
	struct recording_writer *writer;
	struct switch_output *switch_output; /* in place of the writer and the next three */
	struct sample_sink sink;
	struct coverage coverage;
	struct open_waits open_waits;
	size_t metadata_shown;
	struct signals signals;
	struct target_run run;
	struct capture *capture;
	struct embedded_trace *trace;
	struct recorded_trace recorded_trace; /* if there is no writer */
};

void record_options_deinit(struct record_options *options)
{
	target_deinit(&options->target);
	vector_deinit(&options->sampling.events);
	arena_deinit(&options->texts);
	free(TAKE(options->trace));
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

static void accept_with_payload(void *context, const struct sample *sample,
				const struct sample_payload *payload)
{
	struct recorder *recorder = context;

	accept_sample(recorder, sample);
	recording_writer_add_payload(recorder->writer, payload);
}

static void accept_settled_wait(void *context, const struct wait *wait)
{
	struct recorder *recorder = context;

	coverage_add_wait(&recorder->coverage, wait);
	if (recorder->sink.accept_wait)
		recorder->sink.accept_wait(recorder->sink.context, wait);
}

static struct sample_sink settled_waits(struct recorder *recorder)
{
	return (struct sample_sink){ .context = recorder, .accept_wait = accept_settled_wait };
}

static void accept_wait(void *context, const struct wait *wait)
{
	struct recorder *recorder = context;

	if (recorder->writer)
		recording_writer_add_wait(recorder->writer, wait);
	open_waits_add(&recorder->open_waits, recorder->profile, wait, settled_waits(recorder));
}

static void accept_totals(void *context, const struct thread_totals *totals)
{
	struct recorder *recorder = context;

	if (recorder->writer)
		recording_writer_add_totals(recorder->writer, totals);
	else if (recorder->sink.accept_totals)
		recorder->sink.accept_totals(recorder->sink.context, totals);
}

static void accept_trace_part(void *context, struct file_part part)
{
	struct recorder *recorder = context;

	if (recorder->writer)
		recording_writer_add_trace_part(recorder->writer, part);
	else
		embedded_files_add(&recorder->recorded_trace.files, part);
}

static struct error *flush(struct recorder *recorder)
{
	if (recorder->switch_output)
		return switch_output_flush(recorder->switch_output);
	return recorder->writer ? recording_writer_flush(recorder->writer) : NULL;
}

static struct sample_sink sink_of(struct recorder *recorder)
{
	return recorder->switch_output
		       ? switch_output_sink(recorder->switch_output)
		       : (struct sample_sink){ accept_sample, recorder, accept_wait, accept_totals,
					       .accept_with_payload = recorder->writer
									      ? accept_with_payload
									      : NULL };
}

static const struct coverage *coverage_of(const struct recorder *recorder)
{
	return recorder->switch_output ? switch_output_coverage(recorder->switch_output)
				       : &recorder->coverage;
}

static void say_new_notes(struct recorder *recorder)
{
	if (!recorder->options->is_quiet)
		coverage_explain_notes(recorder->profile, &recorder->metadata_shown, say_to_user,
				       NULL);
}

static struct error *start(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	const struct target *target = &options->target;

	if (options->trace)
		TRY(embedded_trace_create(options->trace, target, accept_trace_part, recorder,
					  &recorder->trace));
	TRY(target_run_init(&recorder->run, target, &recorder->signals,
			    options->stdout_is_taken ? STREAMS_STDOUT_TO_STDERR : STREAMS_SHARED,
			    RUN_TO_SAMPLE));
	summary_add_metadata(recorder->profile, options);
	/*
	 * The trace's drainer is forked, and must not inherit the capture's descriptors and
	 * threads.
	 */
	if (recorder->trace)
		TRY(embedded_trace_start(recorder->trace, target_run_child_pid(&recorder->run),
					 recorder->profile));
	TRY(capture_create(target, target_run_child_pid(&recorder->run), &options->sampling,
			   recorder->profile, sink_of(recorder), &recorder->capture));
	if (recorder->trace)
		embedded_trace_follow(recorder->trace, &capture_resolver(recorder->capture)->tasks);
	if (recorder->switch_output)
		switch_output_start(recorder->switch_output, recorder->capture);
	/* A disk that is already full should stop the command from being run at all. */
	TRY(flush(recorder));
	say_new_notes(recorder);
	if (!options->is_quiet)
		summary_announce(recorder->profile, options);
	capture_start(recorder->capture);
	TRY(target_run_begin(&recorder->run, record_options_run_time(options)));
	if (recorder->switch_output)
		return switch_output_publish(recorder->switch_output);
	return recorder->file ? output_publish(recorder->file, KEEP_EARLIER_AS_OLD) : NULL;
}

static void show_progress(const struct recorder *recorder)
{
	const struct profile *profile = recorder->profile;

	if (!recorder->options->is_quiet)
		message_progress("%.0f s, %" PRIu64 " samples, %" PRIu64 " lost; Ctrl-C ends it",
				 seconds_of(profile->end_time - profile->start_time),
				 coverage_of(recorder)->samples, profile->losses[LOSS_SAMPLES]);
}

/* *due becomes the time at which to call this again. */
static struct error *step_switch_output(struct recorder *recorder, uint64_t *due)
{
	struct signals *signals = &recorder->signals;

	if (switch_output_wants_switch(recorder->switch_output, signals->asks_to_switch)) {
		signals->asks_to_switch = false;
		say_new_notes(recorder);
		TRY(switch_output_switch(recorder->switch_output));
		recorder->metadata_shown = recorder->profile->metadata.count;
	}
	return switch_output_step(recorder->switch_output, due);
}

static struct error *sample_until_done(struct recorder *recorder)
{
	uint64_t next_flush = clock_now() + FLUSH_INTERVAL;

	while (!target_run_is_over(&recorder->run)) {
		uint64_t due = recorder->trace ? embedded_trace_step(recorder->trace) : UINT64_MAX;

		if (recorder->switch_output)
			TRY(step_switch_output(recorder, &due));
		uint64_t until = MIN(next_flush, due);

		capture_step(recorder->capture, recorder->signals.fd,
			     MIN(recorder->run.deadline, until));
		if (clock_now() < next_flush)
			continue;
		capture_refresh(recorder->capture);
		TRY(flush(recorder));
		say_new_notes(recorder);
		show_progress(recorder);
		next_flush = clock_now() + FLUSH_INTERVAL;
	}
	return NULL;
}

static struct error *await_symbols(struct recorder *recorder)
{
	uint64_t impatient_from = clock_now() + REPEAT_SIGNAL_DELAY;

	while (!capture_await_symbols(recorder->capture, SYMBOLS_STEP)) {
		TRY(flush(recorder));
		if (signals_ask_to_stop(&recorder->signals) && clock_now() >= impatient_from)
			break;
		if (!recorder->options->is_quiet)
			message_progress(
				"reading debug data for names; Ctrl-C leaves the rest unnamed");
	}
	return NULL;
}

static struct error *finish_trace(struct recorder *recorder)
{
	struct input input = { .name = "the recording" };

	embedded_trace_finish(recorder->trace, recorder->profile);
	if (recorder->writer)
		return NULL;
	return ctf_import_stored(&(struct import){ &input, recorder->profile, recorder->sink,
						   .search.root = OWN_ROOT },
				 &recorder->recorded_trace);
}

static struct error *finish(struct recorder *recorder)
{
	TRY(flush(recorder));
	if (recorder->trace)
		TRY(finish_trace(recorder));
	target_run_end(&recorder->run);
	TRY(await_symbols(recorder));
	capture_destroy(TAKE(recorder->capture));
	if (debuginfod_is_configured()) {
		TRY(flush(recorder));
		(void)signals_ask_to_stop(&recorder->signals);
		resymbolize(recorder->profile,
			    (struct debug_search){ OWN_ROOT, .may_download = true }, NULL);
	}
	if (recorder->switch_output)
		return switch_output_finish(recorder->switch_output, recorder->file);
	return recorder->writer ? recording_writer_finish(recorder->writer) : NULL;
}

static struct error *record(struct recorder *recorder)
{
	struct error *error = sample_until_done(recorder);

	capture_stop(recorder->capture);
	open_waits_close(&recorder->open_waits, recorder->profile, false, settled_waits(recorder));
	if (!error)
		error = finish(recorder);
	message_clear_progress();
	if (!error && !recorder->options->is_quiet)
		summary_print(recorder->switch_output
				      ? switch_output_profile(recorder->switch_output)
				      : recorder->profile,
			      coverage_of(recorder), recorder->options,
			      recorder->trace ? embedded_trace_event_count(recorder->trace) : 0,
			      &recorder->metadata_shown);
	return error && error->number != EPIPE
		       ? error_advise(error, "what was recorded until then can still be read")
		       : error;
}

struct error *recorder_run(const struct record_options *options, struct profile *profile,
			   struct output *file, struct sample_sink sink, int *status)
{
	struct recorder recorder = {
		.options = options, .profile = profile, .file = file, .sink = sink
	};

	signals_init(&recorder.signals);
	if (options->switch_output.is_wanted)
		signals_take_switches(&recorder.signals);
	if (options->switch_output.has_timestamps)
		recorder.switch_output = switch_output_create(&options->switch_output,
							      options->is_quiet, profile, file);
	else if (file)
		recorder.writer = recording_writer_create(profile, file);
	struct error *error = start(&recorder);

	if (!error)
		error = record(&recorder);
	capture_destroy(recorder.capture);
	switch_output_destroy(recorder.switch_output);
	embedded_trace_destroy(recorder.trace);
	recorded_trace_deinit(&recorder.recorded_trace);
	if (error && error->number != EPIPE) {
		message("%s", error->message);
		error->was_shown = true;
	}
	if (error && recorder.run.target)
		target_run_await_command(&recorder.run);
	*status = target_run_status(&recorder.run);
	target_run_deinit(&recorder.run);
	recording_writer_destroy(recorder.writer);
	coverage_deinit(&recorder.coverage);
	open_waits_deinit(&recorder.open_waits);
	signals_deinit(&recorder.signals);
	return error;
}
