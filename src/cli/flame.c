/* `sonde flame`: draws a flame graph of an input, or of a target that it records first. */
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/target_name.h"
#include "capture/target/child.h"
#include "cli/commands.h"
#include "cli/flame_options.h"
#include "cli/input_options.h"
#include "cli/record_options.h"
#include "cli/timeline_load.h"
#include "linux/event_filter.h"

struct arguments {
	struct flame_options flame;
	struct stack_options stacks;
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

static char *describe(const struct profile_reader *reader, uint16_t event)
{
	const struct coverage *coverage = &reader->stack_counts.coverage;

	if (!reader->waits.view)
		return flame_describe(&reader->stack_counts, event);
	AUTO_FREE char *times = wall_time_describe(&reader->wall_time);

	return string_format("%s; %" PRIu64 " lost%s", times, reader->profile.losses[LOSS_WAITS],
			     coverage->sampled_waits ? "; short waits sampled" : "");
}

static struct error *draw(const struct arguments *arguments, const struct profile_reader *reader,
			  struct output *output)
{
	const struct profile *profile = &reader->profile;
	struct flame_options flame = arguments->flame;
	struct flame_style *style = &flame.style;
	struct call_tree_shape shape;

	TRY(profile_reader_tree_shape(reader, arguments->stacks, &shape));
	shape.is_reversed = style->is_reversed;
	/* Samples are weighted by period, unless they are a clock's and all have the same one. */
	if (!arguments->stacks.weight && profile->events.count &&
	    (!profile_event_is_clock(profile, &profile->events.items[shape.event]) ||
	     profile_metadata(profile, METADATA_UNEVEN)))
		shape.weight = WEIGHT_PERIOD;
	struct stack_count total = stack_counts_total(&reader->stack_counts, shape.event);
	AUTO_FREE char *target = target_name(profile_metadata(profile, METADATA_TARGET));
	AUTO_FREE char *description = describe(reader, shape.event);
	CLEANUP(notes_deinit) struct notes notes = { 0 };
	CLEANUP(call_tree_deinit) struct call_tree tree;

	coverage_explain_shortfall(&reader->stack_counts.coverage, profile, notes_add, &notes);
	style->notes = &notes;
	call_tree_init(&tree, &reader->stack_counts, shape);
	style->title = style->title ? style->title : target;
	style->subtitle = style->subtitle ? style->subtitle : description;
	style->decimals = profile->count_decimals;
	style->is_wall_clock = reader->waits.view == VIEW_WALL;
	if (!style->palette && reader->waits.view)
		style->palette = palette_find("chain");
	if (!style->unit && reader->waits.view)
		style->unit = "us";
	if (!style->unit && shape.weight == WEIGHT_PERIOD && total.period &&
	    (total.period != total.samples || profile->has_only_sums))
		style->unit = profile_event_unit(profile, &profile->events.items[shape.event]);
	if (tree.nodes.count == 1 && !reader->is_quiet)
		profile_reader_explain_empty(reader);
	return flame_options_write(&flame, &tree, reader->is_quiet, output);
}

/* Writes the HTML page of what `options` records, or of the input if that is NULL. */
static struct error *draw_page(const struct arguments *arguments, struct profile_reader *reader,
			       const struct record_options *options, struct output *output,
			       int *status)
{
	CLEANUP(timeline_load_deinit) struct timeline_load load;
	struct page_style style = arguments->page;

	timeline_load_init(&load, reader, true);
	load.event = arguments->stacks.event;
	load.no_source_option = arguments->no_source_option;
	style.flame = arguments->flame.style;
	style.weight = arguments->stacks.weight;
	style.shows_lines = arguments->stacks.shows_lines;
	style.opens_at_flame = !options || !options->trace;
	TRY(options ? timeline_load_record(&load, options, status) : timeline_load_inputs(&load));
	return timeline_load_write_page(&load, style, output);
}

static struct error *draw_target(struct arguments *arguments, struct profile_reader *reader,
				 struct record_options *options, int *status)
{
	LOCAL_OUTPUT(output);

	if (reader->symfs || reader->vmlinux)
		return error_usage("--symfs and --vmlinux name a recording; make one with `sonde "
				   "record` first");
	/* A profiled command keeps its stdout. */
	TRY(flame_options_open_output(&arguments->flame, !target_is_command(&options->target),
				      &output));
	options->stdout_is_taken = output_is_stdout(&output);
	options->sampling.records_waits |= reader->waits.view != VIEW_SAMPLES;
	options->sampling.takes_waker_stacks |= reader->waits.shows_wakers;
	if (flame_is_page(output.path))
		return draw_page(arguments, reader, options, &output, status);
	TRY(recorder_run(options, &reader->profile, NULL, profile_reader_sink(reader), status));
	if (reader->waits.view)
		wall_time_finish(&reader->wall_time);
	return draw(arguments, reader, &output);
}

struct error *record_and_draw(struct record_options *options, const char *path, int *status)
{
	struct arguments arguments = { .flame.path = path,
				       .no_source_option = "`sonde flame --no-source`" };
	CLEANUP(profile_reader_deinit) struct profile_reader reader;

	profile_reader_init(&reader);
	reader.is_quiet = options->is_quiet;
	reader.waits.view = options->sampling.records_waits ? VIEW_WALL : VIEW_SAMPLES;
	reader.waits.shows_wakers = options->sampling.takes_waker_stacks;
	return draw_target(&arguments, &reader, options, status);
}

static void move_ids(id_vector *from, id_vector *to)
{
	*to = *from;
	*from = (id_vector){ 0 };
}

/* A flag that was given and means nothing to a finished recording, or NULL. */
static const char *option_for_recording(const struct record_options *options)
{
	const struct {
		bool is_given;
		const char *name;
	} flags[] = {
		{ options->target.command, "a command" },
		{ options->target.whole_machine, "-a" },
		{ options->target.cgroup, "-G" },
		{ options->target.user, "-u" },
		{ options->target.no_inherit, "--no-inherit" },
		{ options->duration, "--duration" },
		{ options->sampling.frequency, "-F" },
		{ options->sampling.period, "-c" },
		{ options->sampling.delay, "-D" },
		{ options->sampling.events.count, "--filter" },
	};

	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		if (flags[i].is_given)
			return flags[i].name;
	}
	return NULL;
}

/* Beside a recording, the options that would name a target or an event choose among its samples. */
static struct error *draw_recording(struct arguments *arguments, struct profile_reader *reader,
				    struct record_options *options)
{
	const struct sampling_request *sampling = &options->sampling;
	struct target *target = &options->target;
	LOCAL_OUTPUT(output);
	const char *misplaced = option_for_recording(options);

	if (misplaced && reader->path)
		return error_usage("a recording and options for making one (%s) were both given; "
				   "give one or the other",
				   misplaced);
	if (misplaced)
		return error_usage("there is nothing to record; give a command, or -p PID, -t TID, "
				   "-u USER, -C CPUS, -G CGROUP or -a");
	reader->filter.needs_interpreter_lock = sampling->needs_interpreter_lock;
	move_ids(&target->pids, &reader->filter.pids);
	move_ids(&target->tids, &reader->filter.tids);
	move_ids(&target->cpus, &reader->filter.cpus);
	TRY(flame_options_open_output(&arguments->flame, true, &output));
	if (flame_is_page(output.path))
		return draw_page(arguments, reader, NULL, &output, NULL);
	TRY(profile_reader_load(reader));
	profile_reader_symbolize(reader);
	if (!reader->is_quiet)
		coverage_explain_stacks(&reader->stack_counts.coverage, &reader->profile,
					say_to_user, NULL);
	return draw(arguments, reader, &output);
}

/*
 * The value of -e stays in `stacks` until it is known to name an event to record, and not one to
 * read.
 */
struct event_option {
	struct stack_options *stacks;
	struct record_options *options;
};

static struct error *add_event_to_record(const struct event_option *option)
{
	return option->stacks->event
		       ? event_list_parse(TAKE(option->stacks->event), &option->options->texts,
					  &option->options->sampling.events)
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
	TRY(add_event_to_record(option));
	return event_filter_add(value, &option->options->texts, &option->options->sampling.events);
}

struct error *command_flame(char **argv, int *status)
{
	struct arguments arguments = { 0 };
	CLEANUP(record_options_deinit) struct record_options options = { 0 };
	CLEANUP(profile_reader_deinit) struct profile_reader reader;
	struct event_option event = { &arguments.stacks, &options };

	profile_reader_init(&reader);
	const struct option_group groups[] = {
		flame_options(&arguments.flame),
		page_options(&arguments.page),
		input_options(&reader), /* first, to keep -i for the input */
		target_options(&options.target),
		stack_options(&arguments.stacks),
		{ "Tracepoints", filter_specs, apply_filter, &event },
		sampling_options(&options),
		filter_options(&reader.filter),
		wait_options(&reader.waits),
	};
	struct command_line line = {
		.usage = "sonde flame [OPTIONS] [FILE | -- COMMAND...]",
		.summary = "Draws an interactive flame graph of a recording. Given a command or a "
			   "target, it records\nfirst. Beside a FILE, -p, -t, -C and -e choose "
			   "among its samples.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.starts_command = starts_command,
		.file = &reader.path,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	options.target.command = line.command;
	options.is_quiet = reader.is_quiet;
	if (reader.path || target_is_empty(&options.target))
		return draw_recording(&arguments, &reader, &options);
	TRY(add_event_to_record(&event));
	return draw_target(&arguments, &reader, &options, status);
}
