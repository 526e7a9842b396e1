#include "views/diff.h"
#include "base/message.h"
#include "base/parse.h"
#include "cli/commands.h"
#include "cli/picture_options.h"
#include "cli/reading.h"

enum {
	OPTION_CHILDREN = LONG_ONLY,
	OPTION_PERCENT_LIMIT,
	OPTION_FLAME,
};

struct arguments {
	struct report_grouping grouping;
	double least_points;
	bool draws;
	struct picture picture;
	struct stack_choices choices;
	struct reading readings[2];
};

static const struct option_spec specs[] = {
	{ 's', "sort", "KEY,...", SORT_KEY_NAMES, NULL },
	{ OPTION_CHILDREN, "children", NULL, "compare the time in all that a function calls",
	  NULL },
	{ OPTION_PERCENT_LIMIT, "percent-limit", "N", "leave out changes under N points", NULL },
	{ OPTION_FLAME, "flame", NULL, "draw a differential flame graph; so does -o FILE.svg",
	  NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	if (id == 's')
		return sort_order_parse(&arguments->grouping.order, value);
	if (id == OPTION_PERCENT_LIMIT && !parse_decimal(value, &arguments->least_points))
		return option_wrong("--percent-limit", value, "a percentage, such as 0.5");
	arguments->grouping.counts_children |= id == OPTION_CHILDREN;
	arguments->draws |= id == OPTION_FLAME;
	return NULL;
}

/* The name of all its threads, or 0 if they differ. */
static string_id only_thread_name(const struct tally *tally)
{
	const struct thread *threads = tally->profile->threads.items;

	vector_each(row, &tally->rows) {
		if (threads[row->thread].name != threads[tally->rows.items[0].thread].name)
			return 0;
	}
	return threads[tally->rows.items[0].thread].name;
}

static void add_notes(struct notes *notes, const struct diff_side *side)
{
	CLEANUP(notes_deinit) struct notes own = { 0 };

	coverage_explain_shortfall(&side->tally->coverage, side->tally->profile, notes_add, &own);
	vector_each(sentence, &own.sentences) {
		AUTO_FREE char *named = string_format("%s: %s", side->name, *sentence);

		notes_add(notes, named);
	}
}

static struct error *draw(struct arguments *arguments, const struct diff_side sides[2],
			  struct call_tree_shape shapes[2])
{
	AUTO_FREE char *title = string_format("From %s to %s", sides[0].name, sides[1].name);
	struct picture picture = arguments->picture;
	CLEANUP(call_tree_deinit) struct call_tree tree;
	CLEANUP(notes_deinit) struct notes notes = { 0 };
	LOCAL_OUTPUT(output);

	/* Two builds of a program often differ in name, and so in every path. */
	shapes[0].hides_threads = shapes[1].hides_threads =
		only_thread_name(sides[0].tally) && only_thread_name(sides[1].tally);
	call_tree_init_compared(&tree, (const struct tally *[]){ sides[0].tally, sides[1].tally },
				shapes);
	add_notes(&notes, &sides[0]);
	add_notes(&notes, &sides[1]);
	picture.style.notes = &notes;
	picture.style.is_comparison = true;
	picture.style.title = picture.style.title ? picture.style.title : title;
	picture.style.subtitle = picture.style.subtitle
					 ? picture.style.subtitle
					 : "Each profile is taken as 100%. A frame is as wide as "
					   "the mean of its two shares.";
	TRY(picture_open(&picture, true, &output));
	return picture_finish(&picture, &tree, arguments->readings[0].is_quiet, &output);
}

/* The second profile's default need not be the first one's. */
static void match_event(const struct diff_side *before, const struct reading *after,
			uint16_t *event)
{
	const struct profile *profile = before->tally->profile;
	const char *whole = profile_text(profile, profile->events.items[before->event].name);
	AUTO_FREE char *name = string_format("%.*s", (int)strcspn(whole, ":"), whole);
	uint16_t same;

	if (!error_discard(reading_choose_event(after, whole, &same)) ||
	    !error_discard(reading_choose_event(after, name, &same)))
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

	for (size_t i = 0; i < 2; i++) {
		struct reading *reading = &arguments->readings[i];

		reading->is_one_of_several = true;
		TRY(reading_load(reading));
		TRY(reading_shape(reading, arguments->choices, &shapes[i]));
		if (i)
			match_event(&sides[0], reading, &shapes[i].event);
		reading_complete_names(reading);
		shapes[i].weight = WEIGHT_PERIOD;
		shapes[i].is_reversed = arguments->picture.style.is_reversed;
		sides[i] = (struct diff_side){ reading->path, &reading->tally, shapes[i].event };
		if (!tally_total(&reading->tally, shapes[i].event).period)
			return error_create(
				"%s has no samples to compare; check the filters and the event",
				reading->path);
	}
	if (arguments->draws || arguments->picture.path)
		return draw(arguments, sides, shapes);
	if (!arguments->grouping.order.count)
		TRY(sort_order_parse(&arguments->grouping.order, "symbol"));
	TRY(output_init(&output, "-", OUTPUT_SHARED));
	diff_write(sides, arguments->grouping, arguments->least_points, &output);
	return output_flush(&output);
}

/* The options are read once for each side, so that each has its own filters. */
static struct error *parse(struct arguments *arguments, struct reading *reading, char **argv,
			   bool *showed_help)
{
	const char *files[2] = { NULL, NULL };
	const struct option_group groups[] = {
		{ "Table", specs, apply, arguments },
		picture_options(&arguments->picture),
		stack_options(&arguments->choices),
		filter_options(&reading->filter),
		input_options(reading),
	};
	struct command_line line = {
		.usage = "sonde diff [OPTIONS] [BEFORE AFTER]",
		.summary = "Shows what changed between two profiles: " DEFAULT_RECORDING
			   ".old and " DEFAULT_RECORDING " by default.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.file = &files[0],
		.second_file = &files[1],
	};

	arguments->grouping.order.count = 0;
	TRY(options_parse(&line, argv));
	*showed_help = line.showed_help;
	if (!line.showed_help && (reading->path || !files[0] != !files[1]))
		return error_usage("give two profiles, as in `sonde diff before.data after.data`");
	bool is_after = reading != arguments->readings;

	reading->path = files[0] ? files[is_after]
				 : (is_after ? DEFAULT_RECORDING : DEFAULT_RECORDING ".old");
	return NULL;
}

struct error *command_diff(char **argv, int *status)
{
	struct arguments arguments = { 0 };
	struct error *error = NULL;
	bool showed_help = false;

	(void)status;
	for (size_t i = 0; i < 2; i++) {
		reading_init(&arguments.readings[i]);
		if (!error && !showed_help)
			error = parse(&arguments, &arguments.readings[i], argv, &showed_help);
	}
	if (!error && !showed_help)
		error = compare(&arguments);
	reading_deinit(&arguments.readings[0]);
	reading_deinit(&arguments.readings[1]);
	return error;
}
