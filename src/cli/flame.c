#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/target_name.h"
#include "capture/target/child.h"
#include "cli/commands.h"
#include "cli/picture_options.h"
#include "cli/reading.h"
#include "cli/record_options.h"
#include "cli/timeline_load.h"
#include "linux/event_filter.h"

struct arguments {
	struct picture picture;
	struct stack_choices choices;
	struct page_style page;
	const char *no_source_option;
};

/* Without "--", a word is a recording unless it names a program. */
static bool starts_command(const char *word, bool follows_dashes)
{
	AUTO_FREE char *program = child_find_program(word);
	struct stat status;

	if (follows_dashes)
		return true;
	if (!stat(word, &status))
		return strchr(word, '/') && S_ISREG(status.st_mode) && !access(word, X_OK) &&
		       !import_is_recording(word);
	return program;
}

static char *describe(const struct reading *reading, uint16_t event)
{
	const struct coverage *coverage = &reading->stack_counts.coverage;

	if (!reading->waits.view)
		return flame_describe(&reading->stack_counts, event);
	AUTO_FREE char *times = wall_time_describe(&reading->wall_time);

	return string_format("%s; %" PRIu64 " lost%s", times, reading->profile.losses[LOSS_WAITS],
			     coverage->sampled_waits ? "; short waits sampled" : "");
}

static struct error *draw(const struct arguments *arguments, const struct reading *reading,
			  struct output *output)
{
	const struct profile *profile = &reading->profile;
	struct picture picture = arguments->picture;
	struct flame_style *style = &picture.style;
	struct call_tree_shape shape;

	TRY(reading_shape(reading, arguments->choices, &shape));
	shape.is_reversed = style->is_reversed;
	/* The samples of any other event differ in what they stand for. */
	if (!arguments->choices.weight && profile->events.count &&
	    (!profile_event_is_clock(profile, &profile->events.items[shape.event]) ||
	     profile_metadata(profile, METADATA_UNEVEN)))
		shape.weight = WEIGHT_PERIOD;
	struct stack_count total = stack_counts_total(&reading->stack_counts, shape.event);
	AUTO_FREE char *target = target_name(profile_metadata(profile, METADATA_TARGET));
	AUTO_FREE char *description = describe(reading, shape.event);
	CLEANUP(notes_deinit) struct notes notes = { 0 };
	CLEANUP(call_tree_deinit) struct call_tree tree;

	coverage_explain_shortfall(&reading->stack_counts.coverage, profile, notes_add, &notes);
	style->notes = &notes;
	call_tree_init(&tree, &reading->stack_counts, shape);
	style->title = style->title ? style->title : target;
	style->subtitle = style->subtitle ? style->subtitle : description;
	style->decimals = profile->count_decimals;
	style->is_wall_clock = reading->waits.view == VIEW_WALL;
	if (!style->palette && reading->waits.view)
		style->palette = palette_find("chain");
	if (!style->unit && reading->waits.view)
		style->unit = "us";
	if (!style->unit && shape.weight == WEIGHT_PERIOD && total.period &&
	    (total.period != total.samples || profile->has_only_sums))
		style->unit = profile_event_unit(profile, &profile->events.items[shape.event]);
	if (tree.nodes.count == 1 && !reading->is_quiet)
		reading_explain_nothing(reading);
	return picture_finish(&picture, &tree, reading->is_quiet, output);
}

/* Of what `plan` records, or else of the input. */
static struct error *draw_page(const struct arguments *arguments, struct reading *reading,
			       const struct recording_plan *plan, struct output *output,
			       int *status)
{
	CLEANUP(timeline_load_deinit) struct timeline_load load;
	struct page_style style = arguments->page;

	timeline_load_init(&load, reading, true);
	load.event = arguments->choices.event;
	load.no_source_option = arguments->no_source_option;
	style.flame = arguments->picture.style;
	style.weight = arguments->choices.weight;
	style.shows_lines = arguments->choices.shows_lines;
	style.opens_at_flame = !plan || !plan->trace;
	TRY(plan ? timeline_load_record(&load, plan, status) : timeline_load_inputs(&load));
	return timeline_load_write_page(&load, style, output);
}

static struct error *draw_target(struct arguments *arguments, struct reading *reading,
				 struct recording_plan *plan, int *status)
{
	LOCAL_OUTPUT(output);

	if (reading->symfs || reading->vmlinux)
		return error_usage("--symfs and --vmlinux name a recording; make one with `sonde "
				   "record` first");
	/* A profiled command keeps its stdout. */
	TRY(picture_open(&arguments->picture, !target_is_command(&plan->target), &output));
	plan->stdout_is_taken = output_is_stdout(&output);
	plan->sampling.records_waits |= reading->waits.view != VIEW_SAMPLES;
	plan->sampling.takes_waker_stacks |= reading->waits.shows_wakers;
	if (flame_is_page(output.path))
		return draw_page(arguments, reading, plan, &output, status);
	TRY(recorder_run(plan, &reading->profile, NULL, reading_sink(reading), status));
	if (reading->waits.view)
		wall_time_finish(&reading->wall_time);
	return draw(arguments, reading, &output);
}

struct error *record_and_draw(struct recording_plan *plan, const char *path, int *status)
{
	struct arguments arguments = { .picture.path = path,
				       .no_source_option = "`sonde flame --no-source`" };
	CLEANUP(reading_deinit) struct reading reading;

	reading_init(&reading);
	reading.is_quiet = plan->is_quiet;
	reading.waits.view = plan->sampling.records_waits ? VIEW_WALL : VIEW_SAMPLES;
	reading.waits.shows_wakers = plan->sampling.takes_waker_stacks;
	return draw_target(&arguments, &reading, plan, status);
}

static void move_ids(id_vector *from, id_vector *to)
{
	*to = *from;
	*from = (id_vector){ 0 };
}

/* One of those given that mean nothing to a finished recording, or NULL. */
static const char *option_for_recording(const struct recording_plan *plan)
{
	const struct {
		bool is_given;
		const char *name;
	} options[] = {
		{ plan->target.command, "a command" },
		{ plan->target.whole_machine, "-a" },
		{ plan->target.cgroup, "-G" },
		{ plan->target.user, "-u" },
		{ plan->target.no_inherit, "--no-inherit" },
		{ plan->duration, "--duration" },
		{ plan->sampling.frequency, "-F" },
		{ plan->sampling.period, "-c" },
		{ plan->sampling.delay, "-D" },
		{ plan->sampling.events.count, "--filter" },
	};

	for (size_t i = 0; i < COUNT_OF(options); i++) {
		if (options[i].is_given)
			return options[i].name;
	}
	return NULL;
}

/* Beside a recording, the options that would name a target or an event choose among its samples. */
static struct error *draw_recording(struct arguments *arguments, struct reading *reading,
				    struct recording_plan *plan)
{
	const struct sampling_request *sampling = &plan->sampling;
	struct target *target = &plan->target;
	LOCAL_OUTPUT(output);
	const char *misplaced = option_for_recording(plan);

	if (misplaced && reading->path)
		return error_usage("a recording and options for making one (%s) were both given; "
				   "give one or the other",
				   misplaced);
	if (misplaced)
		return error_usage("there is nothing to record; give a command, or -p PID, -t TID, "
				   "-u USER, -C CPUS, -G CGROUP or -a");
	reading->filter.needs_gil = sampling->needs_gil;
	move_ids(&target->pids, &reading->filter.pids);
	move_ids(&target->tids, &reading->filter.tids);
	move_ids(&target->cpus, &reading->filter.cpus);
	TRY(picture_open(&arguments->picture, true, &output));
	if (flame_is_page(output.path))
		return draw_page(arguments, reading, NULL, &output, NULL);
	TRY(reading_load(reading));
	reading_complete_names(reading);
	if (!reading->is_quiet)
		coverage_explain_stacks(&reading->stack_counts.coverage, &reading->profile,
					say_to_user, NULL);
	return draw(arguments, reading, &output);
}

/* -e waits in `choices` until it is known to name what to record, and not what to read. */
struct event_option {
	struct stack_choices *choices;
	struct recording_plan *plan;
};

static struct error *plan_event(const struct event_option *option)
{
	return option->choices->event
		       ? event_list_parse(TAKE(option->choices->event), &option->plan->texts,
					  &option->plan->sampling.events)
		       : NULL;
}

static const struct option_spec filter_specs[] = {
	{ LONG_ONLY, "filter", "EXPRESSION", "only matching hits of the tracepoints before it",
	  NULL },
	{ 0 },
};

static struct error *apply_filter(void *context, int id, const char *value)
{
	const struct event_option *option = context;

	(void)id;
	TRY(plan_event(option));
	return event_filter_add(value, &option->plan->texts, &option->plan->sampling.events);
}

struct error *command_flame(char **argv, int *status)
{
	struct arguments arguments = { 0 };
	CLEANUP(recording_plan_deinit) struct recording_plan plan = { 0 };
	CLEANUP(reading_deinit) struct reading reading;
	struct event_option event = { &arguments.choices, &plan };

	reading_init(&reading);
	const struct option_group groups[] = {
		picture_options(&arguments.picture),
		page_options(&arguments.page),
		input_options(&reading), /* first, to keep -i for the input */
		target_options(&plan.target),
		stack_options(&arguments.choices),
		{ "Tracepoints", filter_specs, apply_filter, &event },
		sampling_options(&plan),
		filter_options(&reading.filter),
		wait_options(&reading.waits),
	};
	struct command_line line = {
		.usage = "sonde flame [OPTIONS] [FILE | -- COMMAND...]",
		.summary = "Draws an interactive flame graph of a recording. Given a command or a "
			   "target, it records\nfirst. Beside a FILE, -p, -t, -C and -e choose "
			   "among its samples.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.starts_command = starts_command,
		.file = &reading.path,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	plan.target.command = line.command;
	plan.is_quiet = reading.is_quiet;
	if (reading.path || target_is_empty(&plan.target))
		return draw_recording(&arguments, &reading, &plan);
	TRY(plan_event(&event));
	return draw_target(&arguments, &reading, &plan, status);
}
