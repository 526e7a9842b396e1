/* `sonde diff`: compares two profiles, in a table or a differential flame graph. */
#include "views/diff/diff.h"

#include "base/message.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flame_options.h"
#include "cli/perf_report_flags.h"

enum {
	OPTION_CHILDREN = LONG_ONLY,
	OPTION_PERCENT_LIMIT,
	OPTION_FLAME,
	OPTION_COMPUTE,
	OPTION_ORDER,
	OPTION_PERIOD,
	OPTION_TIME,
};

struct arguments {
	struct diff_style style;
	bool draws;
	struct flame_options flame;
	struct stack_options stacks;
	struct profile_reader readers[2];
	struct profile_reader *reader; /* the one that the options are being read for */
};

static const struct option_spec specs[] = {
	{ 's', "sort", "KEY,...", SORT_KEY_NAMES, NULL },
	{ OPTION_COMPUTE, "compute", "HOW", "delta-abs, the default, delta or ratio; also -c HOW",
	  NULL },
	{ OPTION_ORDER, "order", "N", "rank by that (1) or by the share before (0); also -o N",
	  NULL },
	{ OPTION_PERIOD, "period", NULL, "add the events counted on each side; also -p", NULL },
	{ 'b', "baseline-only", NULL, "leave out what is new", NULL },
	{ 't', "field-separator", "TEXT", "put this between the columns, and no padding", NULL },
	{ OPTION_CHILDREN, "children", NULL, "compare the time in all that a function calls",
	  NULL },
	{ OPTION_PERCENT_LIMIT, "percent-limit", "N", "leave out changes under N points", NULL },
	{ OPTION_FLAME, "flame", NULL, "draw a differential flame graph; so does -o FILE.svg",
	  NULL },
	{ 0 },
};

/* Each of these letters has one meaning in perf and another here. Its value tells which. */
static const struct option_spec shared_letters[] = {
	{ 'c', NULL, "HOW", NULL, NULL },
	{ 'C', NULL, "NAME,...", NULL, NULL },
	{ 'o', NULL, "FILE", NULL, NULL },
	{ 'p', NULL, "PID,...", NULL, is_id_list },
	{ 0 },
};

static const struct option_spec time_specs[] = {
	{ OPTION_TIME, "time", "FROM,TO", "as in report; with A:B, one range for each profile",
	  NULL },
	{ 0 },
};

static const struct option_spec refused[] = {
	REFUSED('F', "formula", "shows how each figure was worked out; --period shows the terms"),
	REFUSED(0, "cycles-hist", "draws the spread of the cycles in last branch records"),
	REFUSED(0, "stream",
		"compares the hot paths in last branch records; --flame compares stacks"),
	{ 0 },
};

static bool is_weighted(const char *compute)
{
	return !strcmp(compute, "wdiff") || text_starts_with(compute, "wdiff:");
}

static struct error *set_compute(struct diff_style *style, const char *value)
{
	if (is_weighted(value))
		return option_refuse("-c wdiff", "weighs the two periods; --period shows them");
	if (!strcmp(value, "cycles"))
		return option_refuse("-c cycles", "compares basic blocks by last branch records");
	if (!strcmp(value, "delta-abs"))
		style->options.compute = COMPUTE_DELTA_ABS;
	else if (!strcmp(value, "delta"))
		style->options.compute = COMPUTE_DELTA;
	else if (!strcmp(value, "ratio"))
		style->options.compute = COMPUTE_RATIO;
	else
		return option_wrong("--compute", value, "delta-abs, delta or ratio");
	return NULL;
}

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;
	struct diff_style *style = &arguments->style;

	switch (id) {
	case 's':
		style->options.grouping.order.count = 0;
		return sort_order_parse(&style->options.grouping.order, value);
	case 't':
		return option_separator(value, &style->separator);
	case OPTION_COMPUTE:
		return set_compute(style, value);
	case OPTION_ORDER:
		style->options.ranks_by_before = !strcmp(value, "0");
		return TEXT_IS_ANY(value, "0", "1")
			       ? NULL
			       : option_wrong("--order", value,
					      "0 or 1, as in perf for two profiles; --output names "
					      "a file");
	case OPTION_PERCENT_LIMIT:
		return parse_decimal(value, &style->options.least_points)
			       ? NULL
			       : option_wrong("--percent-limit", value,
					      "a percentage, such as 0.5");
	default:
		style->options.grouping.counts_children |= id == OPTION_CHILDREN;
		style->shows_periods |= id == OPTION_PERIOD;
		style->options.hides_new |= id == 'b';
		arguments->draws |= id == OPTION_FLAME;
		return NULL;
	}
}

static struct error *apply_shared_letter(void *context, int id, const char *value)
{
	struct arguments *arguments = context;
	struct filter *filter = &arguments->reader->filter;
	struct option_group flame = flame_options(&arguments->flame);

	switch (id) {
	case 'c':
		return is_weighted(value) ||
				       TEXT_IS_ANY(value, "delta-abs", "delta", "ratio", "cycles")
			       ? apply(arguments, OPTION_COMPUTE, value)
			       : filter_option(filter, 'c', value);
	case 'C':
		return filter_option(filter, is_id_list(value) ? 'C' : 'c', value);
	case 'o':
		return parse_unsigned(value, &(uint64_t){ 0 })
			       ? apply(arguments, OPTION_ORDER, value)
			       : flame.apply(flame.context, 'o', value);
	default:
		return value ? filter_option(filter, 'p', value)
			     : apply(arguments, OPTION_PERIOD, NULL);
	}
}

static struct error *apply_time(void *context, int id, const char *value)
{
	struct arguments *arguments = context;
	struct profile_reader *reader = arguments->reader;
	AUTO_FREE char *before = string_copy(value);
	char *after = before;

	(void)id;
	strsep(&after, ":");
	return perf_time_parse(&reader->time, &reader->filter,
			       after && reader != arguments->readers ? after : before);
}

/* The name that all of the profile's threads have, or 0 if they differ. */
static string_id only_thread_name(const struct stack_counts *stack_counts)
{
	const struct thread *threads = stack_counts->profile->threads.items;

	vector_each(row, &stack_counts->rows) {
		if (threads[row->thread].name != threads[stack_counts->rows.items[0].thread].name)
			return 0;
	}
	return threads[stack_counts->rows.items[0].thread].name;
}

static void add_notes(struct notes *notes, const struct diff_side *side)
{
	CLEANUP(notes_deinit) struct notes own = { 0 };

	coverage_explain_shortfall(&side->stack_counts->coverage, side->stack_counts->profile,
				   notes_add, &own);
	vector_each(sentence, &own.sentences) {
		AUTO_FREE char *named = string_format("%s: %s", side->name, *sentence);

		notes_add(notes, named);
	}
}

static struct error *draw(struct arguments *arguments, const struct diff_side sides[2],
			  struct call_tree_shape shapes[2])
{
	AUTO_FREE char *title = string_format("From %s to %s", sides[0].name, sides[1].name);
	struct flame_options flame = arguments->flame;
	CLEANUP(call_tree_deinit) struct call_tree tree;
	CLEANUP(notes_deinit) struct notes notes = { 0 };
	LOCAL_OUTPUT(output);

	/* Two builds of a program often differ in name, and so in every path. */
	shapes[0].hides_threads = shapes[1].hides_threads =
		only_thread_name(sides[0].stack_counts) && only_thread_name(sides[1].stack_counts);
	call_tree_init_compared(
		&tree,
		(const struct stack_counts *[]){ sides[0].stack_counts, sides[1].stack_counts },
		shapes);
	add_notes(&notes, &sides[0]);
	add_notes(&notes, &sides[1]);
	flame.style.notes = &notes;
	flame.style.is_comparison = true;
	flame.style.title = flame.style.title ? flame.style.title : title;
	flame.style.subtitle = flame.style.subtitle
				       ? flame.style.subtitle
				       : "Each profile is taken as 100%. A frame is as wide as "
					 "the mean of its two shares.";
	TRY(flame_options_open_output(&flame, true, &output));
	return flame_options_write(&flame, &tree, arguments->readers[0].is_quiet, &output);
}

/* Chooses the first profile's event in the second, whose default may be another. */
static void match_event(const struct diff_side *before, const struct profile_reader *after,
			uint16_t *event)
{
	const struct profile *profile = before->stack_counts->profile;
	const char *whole = profile_text(profile, profile->events.items[before->event].name);
	AUTO_FREE char *name = string_format("%.*s", (int)strcspn(whole, ":"), whole);
	uint16_t same;

	if (!error_discard(profile_reader_choose_event(after, whole, &same)) ||
	    !error_discard(profile_reader_choose_event(after, name, &same)))
		*event = same;
	else
		message("%s has no event '%s', so two different events are compared", after->path,
			whole);
}

static struct error *compare(struct arguments *arguments)
{
	struct call_tree_shape shapes[2];
	struct diff_side sides[2];
	LOCAL_OUTPUT(output);

	if ((arguments->draws || arguments->flame.path) &&
	    arguments->style.options.compute == COMPUTE_RATIO)
		return error_usage("a picture shows the change in shares; leave out -c ratio");
	for (size_t i = 0; i < 2; i++) {
		struct profile_reader *reader = &arguments->readers[i];

		reader->is_one_of_several = true;
		TRY(profile_reader_load(reader));
		TRY(profile_reader_tree_shape(reader, arguments->stacks, &shapes[i]));
		if (i)
			match_event(&sides[0], reader, &shapes[i].event);
		profile_reader_symbolize(reader);
		shapes[i].weight = WEIGHT_PERIOD;
		shapes[i].is_reversed = arguments->flame.style.is_reversed;
		sides[i] =
			(struct diff_side){ reader->path, &reader->stack_counts, shapes[i].event };
		if (!stack_counts_total(&reader->stack_counts, shapes[i].event).period)
			return error_create(
				"%s has no samples to compare; check the filters and the event",
				reader->path);
	}
	if (arguments->draws || arguments->flame.path)
		return draw(arguments, sides, shapes);
	if (!arguments->style.options.grouping.order.count)
		TRY(sort_order_parse(&arguments->style.options.grouping.order, "symbol"));
	TRY(output_init(&output, "-", OUTPUT_SHARED));
	diff_write(sides, &arguments->style, &output);
	return output_flush(&output);
}

/* The options are read once for each side, so that each has its own filters. */
static struct error *parse(struct arguments *arguments, struct profile_reader *reader, char **argv,
			   bool *showed_help)
{
	CLEANUP(free_pointer_at) text_vector files = { 0 };
	const struct option_group groups[] = {
		{ "Table", specs, apply, arguments },
		{ NULL, shared_letters, apply_shared_letter, arguments },
		flame_options(&arguments->flame),
		stack_options(&arguments->stacks),
		{ "Filters", time_specs, apply_time, arguments },
		filter_options(&reader->filter),
		input_options(reader),
		refused_options(refused),
		perf_report_refusals(),
		perf_viewing_refusals(),
	};
	struct command_line line = {
		.usage = "sonde diff [OPTIONS] [BEFORE AFTER]",
		.summary = "Shows what changed between two profiles: " DEFAULT_RECORDING
			   ".old and " DEFAULT_RECORDING " by default.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.operands = &files,
	};

	arguments->reader = reader;
	TRY(options_parse(&line, argv));
	*showed_help = line.showed_help;
	if (line.showed_help)
		return NULL;
	if (files.count > 2)
		return option_refuse("a third profile",
				     "is compared with the first too; compare two at a time");
	if (reader->path || files.count == 1)
		return error_usage("give two profiles, as in `sonde diff before.data after.data`");
	bool is_after = reader != arguments->readers;

	reader->path = files.count ? files.items[is_after] : profile_reader_default_file(!is_after);
	return NULL;
}

struct error *command_diff(char **argv, int *status)
{
	struct arguments arguments = { 0 };
	struct error *error = NULL;
	bool showed_help = false;

	(void)status;
	for (size_t i = 0; i < 2; i++) {
		profile_reader_init(&arguments.readers[i]);
		if (!error && !showed_help)
			error = parse(&arguments, &arguments.readers[i], argv, &showed_help);
	}
	if (!error && !showed_help)
		error = compare(&arguments);
	profile_reader_deinit(&arguments.readers[0]);
	profile_reader_deinit(&arguments.readers[1]);
	return error;
}
