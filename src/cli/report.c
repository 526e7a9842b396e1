#include "views/report.h"
#include "base/parse.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "live/browse.h"
#include "views/wait_report.h"

#define DEFAULT_TREE_PERCENT 0.5

enum {
	OPTION_STDIO = LONG_ONLY,
	OPTION_HEADER,
	OPTION_HEADER_ONLY,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_PERCENT_LIMIT,
};

struct arguments {
	struct report_style style;
	bool is_plain;
	bool wants_tree;
	bool refuses_tree;
	bool chose_children;
	bool shows_header;
	bool shows_only_header;
};

/* perf's form: any of graph or none, a least percentage, and caller or callee, with commas between.
 */
static bool parse_tree(const char *value, struct arguments *arguments)
{
	AUTO_FREE char *copy = string_copy(value);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		if (!strcmp(word, "none"))
			arguments->refuses_tree = true;
		else if (!strcmp(word, "caller"))
			arguments->style.tree = TREE_CALLER_FIRST;
		else if (!strcmp(word, "callee"))
			arguments->style.tree = TREE_CALLEE_FIRST;
		else if (strcmp(word, "graph") != 0 &&
			 !parse_decimal(word, &arguments->style.least_tree_percent))
			return false;
	}
	return true;
}

static bool is_tree_value(const char *word)
{
	return parse_tree(word, &(struct arguments){ 0 });
}

static const struct option_spec specs[] = {
	{ OPTION_STDIO, "stdio", NULL, "print plain text; the default without a terminal", NULL },
	{ 's', "sort", "KEY,...", SORT_KEY_NAMES, NULL },
	{ 'n', "show-nr-samples", NULL, "add a column of sample counts", NULL },
	{ 'g', "call-graph", "HOW", "call trees: caller, callee or none, and a least percentage",
	  is_tree_value },
	{ OPTION_CHILDREN, "children", NULL, "add the time in all that a function calls", NULL },
	{ OPTION_NO_CHILDREN, "no-children", NULL, "show self time alone", NULL },
	{ OPTION_PERCENT_LIMIT, "percent-limit", "N", "leave out rows under N percent", NULL },
	{ OPTION_HEADER, "header", NULL, "say where and how it was recorded", NULL },
	{ OPTION_HEADER_ONLY, "header-only", NULL, "say only that", NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	switch (id) {
	case 's':
		return sort_order_parse(&arguments->style.order, value);
	case 'g':
		arguments->wants_tree = true;
		return !value || parse_tree(value, arguments)
			       ? NULL
			       : option_wrong("-g", value,
					      "caller, callee or none, and a least percentage, "
					      "such as callee,2");
	case OPTION_PERCENT_LIMIT:
		return parse_decimal(value, &arguments->style.least_entry_percent)
			       ? NULL
			       : option_wrong("--percent-limit", value,
					      "a percentage, such as 0.5");
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
		arguments->chose_children = true;
		arguments->style.shows_children = id == OPTION_CHILDREN;
		return NULL;
	default:
		arguments->is_plain |= id == OPTION_STDIO;
		arguments->style.shows_sample_counts |= id == 'n';
		arguments->shows_header |= id == OPTION_HEADER || id == OPTION_HEADER_ONLY;
		arguments->shows_only_header |= id == OPTION_HEADER_ONLY;
		return NULL;
	}
}

static struct error *settle_style(struct arguments *arguments, const struct reading *reading)
{
	struct report_style *style = &arguments->style;
	bool was_recorded_with_tree = profile_fact(&reading->profile, FACT_CALL_GRAPH);
	bool shows_tree =
		!arguments->refuses_tree && (arguments->wants_tree || was_recorded_with_tree);

	style->shows_inlined = !reading->hides_inlined;
	if (!arguments->chose_children)
		style->shows_children = shows_tree || was_recorded_with_tree;
	if (!shows_tree)
		style->tree = TREE_NONE;
	else if (style->tree == TREE_NONE)
		style->tree = style->shows_children ? TREE_CALLER_FIRST : TREE_CALLEE_FIRST;
	return style->order.count
		       ? NULL
		       : sort_order_parse(&style->order, reading->waits.view ? "comm,reason,caller"
									     : "comm,dso,symbol");
}

static enum detail detail_needed(const struct arguments *arguments, const struct filter *filter)
{
	if (!arguments->is_plain || (arguments->wants_tree && !arguments->refuses_tree) ||
	    arguments->style.shows_children || filter->symbols.count ||
	    sort_order_uses_source(&arguments->style.order))
		return DETAIL_ALL;
	return arguments->refuses_tree && arguments->chose_children ? DETAIL_FLAT
								    : DETAIL_FLAT_UNLESS_STACKS;
}

static struct error *open_browser(struct arguments *arguments, struct reading *reading)
{
	struct browser_setup setup = { .hides_inlined = reading->hides_inlined,
				       .annotation = { .search = { .root = reading->search.root },
						       .vmlinux = reading->vmlinux } };

	reading->is_quiet = true; /* the browser has a key for the other events */
	TRY(reading_choose_event(reading, NULL, &setup.annotation.event));
	setup.order = arguments->style.order;
	setup.sorts_by_children = arguments->style.shows_children;
	return browse(&reading->tally, setup);
}

static void write_tables(struct report_style style, const struct reading *reading,
			 struct output *output)
{
	AUTO_FREE char *summary = reading->waits.view ? timesheet_describe(&reading->sheet) : NULL;

	style.time_summary = summary;
	if (!report_write(&reading->tally, &style, output))
		reading_explain_nothing(reading);
	if (reading->waits.view)
		wait_report_write(&reading->sheet, output);
}

static struct error *print(struct arguments *arguments, struct reading *reading)
{
	LOCAL_OUTPUT(output);

	TRY(output_init(&output, "-", OUTPUT_SHARED));
	arguments->is_plain |=
		arguments->shows_header || reading->waits.view || !browse_is_possible();
	/* The report has a table for them. */
	reading->waits.shows_wakers = false;
	reading->shows_notes_itself = true;
	arguments->style.shows_notes = !arguments->shows_header;
	reading->detail = detail_needed(arguments, &reading->filter);
	TRY(reading_load(reading));
	if (arguments->shows_header)
		report_write_header(&reading->tally, &output);
	if (!arguments->shows_only_header) {
		reading_complete_names(reading);
		TRY(settle_style(arguments, reading));
		if (!arguments->is_plain && reading->tally.rows.count)
			return open_browser(arguments, reading);
		write_tables(arguments->style, reading, &output);
	}
	return output_flush(&output);
}

struct error *command_report(char **argv, int *status)
{
	struct arguments arguments = { .style.least_tree_percent = DEFAULT_TREE_PERCENT };
	CLEANUP(reading_deinit) struct reading reading;

	(void)status;
	reading_init(&reading);
	const struct option_group groups[] = {
		{ "Layout", specs, apply, &arguments },
		filter_options(&reading.filter),
		wait_options(&reading.waits),
		input_options(&reading),
	};
	struct command_line line = {
		.usage = "sonde report [OPTIONS] [FILE]",
		.summary = "Shows where the time went. FILE is a pipe on stdin, or "
			   "else " DEFAULT_RECORDING ", by default.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.file = &reading.path,
	};

	TRY(options_parse(&line, argv));
	return line.showed_help ? NULL : print(&arguments, &reading);
}
