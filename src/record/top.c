#include "record/top.h"

#include <unistd.h>

#include "analysis/sample_window.h"
#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "capture/accounting/proc_stat.h"
#include "capture/capture.h"
#include "capture/target/target_run.h"
#include "model/collector.h"
#include "record/summary.h"
#include "views/report/report.h"
#include "views/tui/cpu_bars.h"

#define KEPT_TIME (30 * SECOND)
#define FIRST_DELAY (500 * MILLISECOND)
#define MAINTENANCE_INTERVAL (500 * MILLISECOND)
/*
 * A symbol is worth this short a wait; it would otherwise show as an address for a whole refresh.
 */
#define SYMBOLS_TIMEOUT (20 * MILLISECOND)
#define PLAIN_COLUMNS 100
/* On many CPUs the default rate falls, so that the cost does not grow with the machine. */
#define SAMPLES_A_SECOND 4000
#define LOWEST_FREQUENCY 99

struct top {
	struct top_options *options;
	struct profile profile;
	struct signals signals;
	struct target_run run;
	struct capture *capture;
	struct sample_window window;
	struct sample_window shown; /* the part of that which the last refresh took */
	struct collector collector;
	struct stack_counts stack_counts;
	struct busy_threads busy; /* past the filters, as the bars are */
	uint64_t shown_until;
	cpu_usages cpu_totals;
	cpu_usages cpu_changes;
	struct browser *browser; /* NULL for text */
	struct output output;
	size_t metadata_shown;
	bool is_paused;
};

static void accept_sample(void *context, const struct sample *sample)
{
	struct top *top = context;

	if (!top->is_paused)
		sample_window_add(&top->window, sample);
}

/* The browser shows the notes itself. */
static void say_new_notes(struct top *top)
{
	if (top->options->is_plain)
		coverage_explain_notes(&top->profile, &top->metadata_shown, say_to_user, NULL);
}

static enum sampled_tasks scope_of_samples(const struct top *top)
{
	const struct record_options *options = &top->options->recording;
	const struct event *event = top->profile.events.items;
	const char *name = profile_text(&top->profile, event->name);
	bool tells_time = profile_event_is_clock(&top->profile, event) || strstr(name, "cycles");

	if (!target_is_cpu_wide(&options->target) || options->target.cgroup)
		return SAMPLED_TARGET;
	return tells_time && !text_ends_with(name, ":u") && !text_ends_with(name, ":k") &&
			       !options->sampling.needs_interpreter_lock
		       ? SAMPLED_ALL
		       : SAMPLED_PART;
}

static void show_banner(struct top *top)
{
	struct cpu_bars_room room;
	LOCAL_BUFFER(text);

	browser_banner_room(&room.lines, &room.columns);
	if (target_names_tasks(&top->options->recording.target)) {
		text_append_printable(&text, profile_metadata(&top->profile, METADATA_TARGET));
		buffer_append_byte(&text, '\n');
		room.lines--;
	}
	cpu_bars_write(&top->cpu_changes, &top->options->recording.target.cpus, &top->busy, room,
		       &text);
	if (top->is_paused)
		buffer_append_text(&text, "Paused; Space goes on\n");
	browser_set_banner(top->browser, buffer_text(&text));
}

static struct error *print(struct top *top)
{
	const struct top_options *options = top->options;
	struct report_style style = { .counts_children = options->view.sorts_by_children,
				      .shows_inlined = !options->view.hides_inlined,
				      .entry_limit = options->entries };
	char clock[sizeof("00:00:00")] = "";
	time_t now = time(NULL);
	struct tm local;

	report_fields_init_plain(&style.fields, &options->view.order,
				 (struct field_choices){ .shows_children = style.counts_children });
	strftime(clock, sizeof(clock), "%T", localtime_r(&now, &local));
	buffer_format(&top->output.pending, "== %s\n", clock);
	cpu_bars_write(&top->cpu_changes, &options->recording.target.cpus, &top->busy,
		       (struct cpu_bars_room){ SIZE_MAX, PLAIN_COLUMNS }, &top->output.pending);
	report_write(&top->stack_counts, &style, &top->output);
	return output_flush(&top->output);
}

/* The stack counts, the busy threads and the browser's page are made anew after each collection. */
static void list_roots(void *context, const struct id_visitor *visitor)
{
	struct top *top = context;

	sample_window_visit_ids(&top->window, visitor);
	sample_window_visit_ids(&top->shown, visitor);
	capture_visit_ids(top->capture, visitor);
}

static void advance(struct top *top)
{
	uint64_t from = top->shown_until;
	uint64_t now = clock_now();

	top->shown_until = now;
	sample_window_trim(&top->window, now - MIN(MAX(KEPT_TIME, now - from), now));
	top->shown.samples.count = 0;
	vector_each(sample, &top->window.samples) {
		if (sample->time >= from)
			vector_push(&top->shown.samples, *sample);
	}
	proc_stat_update(&top->cpu_totals, &top->cpu_changes);
}

/* While it is paused, the same samples are counted again if their ids have changed. */
static struct error *refresh(struct top *top)
{
	if (!top->is_paused)
		advance(top);
	if (!collector_step(&top->collector, &top->profile, 0, list_roots, top) && top->is_paused)
		return NULL;
	capture_await_symbols(top->capture, SYMBOLS_TIMEOUT);
	stack_counts_deinit(&top->stack_counts);
	stack_counts_init(&top->stack_counts, &top->profile, &top->options->filter);
	busy_threads_deinit(&top->busy);
	vector_each(sample, &top->shown.samples) {
		stack_counts_sink(&top->stack_counts).accept(&top->stack_counts, sample);
		busy_threads_add(&top->busy, sample);
	}
	if (!top->browser)
		return print(top);
	show_banner(top);
	browser_show(top->browser, &top->stack_counts);
	return NULL;
}

static struct error *save_as(struct top *top, const char *path)
{
	LOCAL_OUTPUT(output);

	TRY(output_init(&output, path, OUTPUT_PRIVATE));
	struct profile header = top->profile;

	header.start_time = header.end_time = 0;
	TRY(sample_window_save(&top->window, &header, &output));
	return output_publish(&output, KEEP_EARLIER_AS_OLD);
}

static void save(struct top *top)
{
	const sample_vector *samples = &top->window.samples;
	char path[sizeof("sonde-20000101-000000.data")] = "";
	time_t now = time(NULL);
	struct tm local;

	strftime(path, sizeof(path), "sonde-%Y%m%d-%H%M%S.data", localtime_r(&now, &local));
	struct error *error = samples->count ? save_as(top, path)
					     : error_create("There are no samples to save yet");

	if (error)
		browser_set_status(top->browser, "%s", error->message);
	else
		browser_set_status(
			top->browser, "Saved %.0f s as %s; `sonde report FILE` reads it",
			seconds_of(vector_last(samples).time -
				   MIN(samples->items[0].time, vector_last(samples).time)),
			path);
	error_destroy(error);
}

/* Returns whether to go on. */
static bool serve_keys(struct top *top)
{
	for (enum browser_request request;
	     (request = browser_step(top->browser)) != BROWSER_NOTHING;) {
		if (request == BROWSER_QUIT)
			return false;
		if (request == BROWSER_SAVE)
			save(top);
		if (request == BROWSER_PAUSE) {
			top->is_paused = !top->is_paused;
			top->shown_until = clock_now();
		}
		show_banner(top);
	}
	return true;
}

static struct error *show_until_over(struct top *top)
{
	uint64_t next_refresh = clock_now() + (top->browser ? MIN(FIRST_DELAY, top->options->delay)
							    : top->options->delay);
	uint64_t next_maintenance = 0;
	bool has_refreshed = false;

	while (!target_run_is_over(&top->run) && (!top->browser || serve_keys(top))) {
		capture_step(top->capture, top->browser ? browser_input_fd() : top->signals.fd,
			     MIN(next_refresh, top->run.deadline));
		uint64_t now = clock_now();

		if (now >= next_maintenance) {
			capture_refresh(top->capture);
			say_new_notes(top);
			next_maintenance = now + MAINTENANCE_INTERVAL;
		}
		if (now >= next_refresh) {
			TRY(refresh(top));
			has_refreshed = true;
			next_refresh = now + top->options->delay;
		}
	}
	capture_stop(top->capture);
	say_new_notes(top);
	/* A log gets what is left, unless that is too brief to mean anything. */
	return !top->browser && (!has_refreshed ||
				 clock_now() - top->shown_until > top->options->delay / 4)
		       ? refresh(top)
		       : NULL;
}

static void choose_frequency(struct record_options *options)
{
	uint64_t cpus = options->target.cpus.count ? options->target.cpus.count
						   : (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	struct sampling_request *sampling = &options->sampling;

	if (!sampling->frequency && !sampling->period && !sampling->events.count &&
	    target_is_cpu_wide(&options->target) && cpus * DEFAULT_FREQUENCY > SAMPLES_A_SECOND)
		sampling->frequency = MAX(SAMPLES_A_SECOND / cpus - 1, LOWEST_FREQUENCY);
}

static struct error *start(struct top *top)
{
	struct record_options *options = &top->options->recording;

	choose_frequency(options);
	options->sampling.is_endless = true;
	TRY(target_run_init(&top->run, &options->target, &top->signals,
			    top->options->is_plain ? STREAMS_SHARED : STREAMS_OFF_TERMINAL,
			    RUN_TO_SAMPLE));
	summary_add_metadata(&top->profile, options);
	TRY(capture_create(&options->target, target_run_child_pid(&top->run), &options->sampling,
			   &top->profile,
			   (struct sample_sink){ .accept = accept_sample, .context = top },
			   &top->capture));
	top->busy = (struct busy_threads){ &top->profile, .scope = scope_of_samples(top) };
	if (top->options->is_plain && target_names_tasks(&options->target))
		message("sampling %s", profile_metadata(&top->profile, METADATA_TARGET));
	say_new_notes(top);
	TRY(top->options->is_plain ? output_init(&top->output, "-", OUTPUT_SHARED)
				   : browser_create(top->options->view, &top->browser));
	proc_stat_update(&top->cpu_totals, &top->cpu_changes);
	if (top->browser)
		browser_show(top->browser, &top->stack_counts);
	capture_start(top->capture);
	top->shown_until = top->profile.start_time;
	return target_run_begin(&top->run, record_options_run_time(options));
}

struct error *top_run(struct top_options *options, int *status)
{
	struct top top = { .options = options, .output.fd = -1 };

	profile_init(&top.profile);
	top.profile.shows_interpreter_internals = options->shows_interpreter_internals;
	stack_counts_init(&top.stack_counts, &top.profile, &options->filter);
	signals_init(&top.signals);
	struct error *error = start(&top);

	if (!error)
		error = show_until_over(&top);
	browser_destroy(top.browser);
	capture_destroy(top.capture);
	target_run_end(&top.run);
	if (!error && !options->is_plain && !top.run.was_stopped &&
	    (target_has_exited(&options->recording.target) || options->recording.target.command))
		message("the target has exited; `sonde record` keeps the profile of a short run");
	*status = target_run_status(&top.run);
	target_run_deinit(&top.run);
	output_deinit(&top.output);
	signals_deinit(&top.signals);
	stack_counts_deinit(&top.stack_counts);
	busy_threads_deinit(&top.busy);
	vector_deinit(&top.window.samples);
	vector_deinit(&top.shown.samples);
	vector_deinit(&top.cpu_totals);
	vector_deinit(&top.cpu_changes);
	profile_deinit(&top.profile);
	return error;
}
