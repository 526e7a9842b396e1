/* `sonde report`: shows a profile as perf report's tables and call trees, or in the browser. */
#include "views/report/report.h"
#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/perf_report_flags.h"
#include "cli/report_call_graph.h"
#include "views/report/wait_report.h"
#include "views/tui/browse.h"

#define DEFAULT_TREE_PERCENT 0.5
#define DEFAULT_TIME_QUANTUM (100 * MILLISECOND)

enum {
	OPTION_STDIO = LONG_ONLY,
	OPTION_TUI,
	OPTION_HEADER,
	OPTION_HEADER_ONLY,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_PERCENT_LIMIT,
	OPTION_TOTAL_PERIOD,
	OPTION_TIME_QUANTUM,
	OPTION_NANOSECONDS,
	OPTION_SOURCE,
	OPTION_NO_SOURCE,
};

struct arguments {
	struct report_style style;
	struct field_choices fields;
	struct call_graph_choice call_graph;
	struct annotation_request annotation; /* for the browser */
	struct filter *filter;
	uint64_t time_quantum;
	bool is_plain;
	bool chose_children;
	bool shows_header;
	bool shows_only_header;
};

static const struct option_spec specs[] = {
	{ OPTION_STDIO, "stdio", NULL, "print plain text; the default without a terminal", NULL },
	{ 's', "sort", "KEY,...", SORT_KEY_NAMES ", time", NULL },
	{ 'F', "fields", "FIELD,...",
	  "the columns: keys, overhead, overhead_children, sample, period", NULL },
	{ 'H', "hierarchy", NULL, "nest the rows, with a level for each key", NULL },
	{ 't', "field-separator", "TEXT", "put this between the columns, and no padding", NULL },
	{ 'n', "show-nr-samples", NULL, "add a column of sample counts", NULL },
	{ OPTION_TOTAL_PERIOD, "show-total-period", NULL, "add a column of the events counted",
	  NULL },
	{ OPTION_TIME_QUANTUM, "time-quantum", "TIME",
	  "the slices of --sort time; 100ms by default", NULL },
	{ OPTION_NANOSECONDS, "ns", NULL, "show their times to the nanosecond", NULL },
	{ 'g', "call-graph", "HOW",
	  "call trees: caller, callee or none; graph, flat or folded; a least percentage",
	  call_graph_is_value },
	{ 'G', "inverted", NULL, "start call trees from the caller", NULL },
	{ OPTION_CHILDREN, "children", NULL, "add the time in all that a function calls", NULL },
	{ OPTION_NO_CHILDREN, "no-children", NULL, "show self time alone", NULL },
	{ OPTION_PERCENT_LIMIT, "percent-limit", "N", "leave out rows under N percent", NULL },
	{ OPTION_HEADER, "header", NULL, "say where and how it was recorded", NULL },
	{ OPTION_HEADER_ONLY, "header-only", NULL, "say only that", NULL },
	{ 'M', "disassembler-style", "STYLE", "att or intel, for the browser's annotation", NULL },
	{ OPTION_NO_SOURCE, "no-source", NULL, "leave the source lines out of that", NULL },
	{ OPTION_SOURCE, "source", NULL, NULL, NULL },
	{ OPTION_TUI, "tui", NULL, NULL, NULL },
	/* --pid here, and --parent in perf. */
	{ 'p', NULL, "PID,...", NULL, NULL },
	{ 0 },
};

#define PARENT_MEANING                                                                             \
	"groups samples by a caller that matches a pattern; `-g -S NAME` shows what NAME calls"

static const struct option_spec refused[] = {
	REFUSED(0, "parent", PARENT_MEANING),
	REFUSED('x', "exclude-other", "keeps only the samples that match --parent; use --symbols"),
	REFUSED('b', "branch-stack", "makes rows of last branch records"),
	REFUSED(0, "branch-history", "adds last branch records to the stacks"),
	REFUSED(0, "total-cycles", "ranks basic blocks by their last branch records"),
	REFUSED(0, "mem-mode", "makes rows of memory accesses"),
	REFUSED('T', "threads", "prints each thread's counters; use --sort tid, or `sonde stat`"),
	REFUSED(0, "pretty", "chooses the layout of --threads"),
	REFUSED('U', "hide-unresolved", "hides code that has no name; choose rows with --dsos"),
	REFUSED('w', "column-widths", "fixes the widths of the columns; -t leaves out the padding"),
	REFUSED(0, "symbol-filter", "keeps the functions whose names hold a text; use --symbols"),
	REFUSED(0, "ignore-callees",
		"gathers a function's callers in one place; use -g callee -S NAME"),
	REFUSED(0, "show-cpu-utilization",
		"splits shares into kernel and user time; use --sort dso"),
	REFUSED(0, "showcpuutilization", "splits shares into kernel and user time; use --sort dso"),
	REFUSED(0, "show-ref-call-graph", "borrows the stacks of another event"),
	REFUSED(0, "group-sort-idx",
		"ranks rows by one event of a group; each has its own table here"),
	REFUSED(0, "socket-filter", "keeps one socket's samples; give its CPUs to --cpu"),
	REFUSED(0, "latency", "weighs samples by how few threads ran; --wall shows elapsed time"),
	REFUSED(0, "parallelism", "keeps the samples taken while so many threads ran"),
	REFUSED(0, "samples", "keeps samples for the browser; `sonde script` prints them"),
	REFUSED(0, "raw-trace",
		"shows tracepoints' fields unformatted; `sonde script` prints fields"),
	REFUSED(0, "stats", "counts the records of each type; --header-only counts the samples"),
	REFUSED(0, "tasks", "lists the recorded tasks; --sort tid lists those with samples"),
	REFUSED(0, "mmaps", "lists the tasks' mappings; --sort tid,dso lists those with samples"),
	REFUSED(0, "disable-order", "leaves the records unsorted; leave it out"),
	{ 0 },
};

/* As in perf, a bare number is of nanoseconds. */
static struct error *set_time_quantum(uint64_t *quantum, const char *value)
{
	AUTO_FREE char *number = string_copy(value);

	if (text_ends_with(number, "ns"))
		number[strlen(number) - strlen("ns")] = '\0';
	bool has_other_unit = value[0] && !parse_decimal(value, &(double){ 0 });

	if ((parse_unsigned(number, quantum) ||
	     (has_other_unit && parse_duration(value, quantum))) &&
	    *quantum)
		return NULL;
	return option_wrong("--time-quantum", value, "a time with its unit, such as 10ms or 1s");
}

static struct error *choose_fields(struct arguments *arguments, bool shows_waits)
{
	arguments->fields.default_sort = shows_waits ? "comm,reason,caller" : "comm,dso,symbol";
	arguments->fields.shows_microseconds = shows_waits;
	return report_fields_init(&arguments->style.fields, arguments->fields);
}

static void apply_flag(struct arguments *arguments, int id)
{
	if (id == OPTION_CHILDREN || id == OPTION_NO_CHILDREN) {
		arguments->chose_children = true;
		arguments->fields.shows_children = id == OPTION_CHILDREN;
	}
	if (id == OPTION_SOURCE || id == OPTION_NO_SOURCE)
		arguments->annotation.hides_source = id == OPTION_NO_SOURCE;
	if (id == 'G')
		arguments->call_graph.style.order = TREE_CALLER_FIRST;
	arguments->is_plain |= id == OPTION_STDIO;
	arguments->style.is_hierarchy |= id == 'H';
	arguments->fields.shows_samples |= id == 'n';
	arguments->fields.shows_period |= id == OPTION_TOTAL_PERIOD;
	arguments->fields.shows_nanoseconds |= id == OPTION_NANOSECONDS;
	arguments->shows_header |= id == OPTION_HEADER || id == OPTION_HEADER_ONLY;
	arguments->shows_only_header |= id == OPTION_HEADER_ONLY;
}

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	switch (id) {
	case 's':
	case 'F':
		*(id == 's' ? &arguments->fields.sort : &arguments->fields.fields) = value;
		return choose_fields(arguments, false);
	case 'g':
		return call_graph_parse(&arguments->call_graph, value);
	case 't':
		return option_separator(value, &arguments->style.separator);
	case 'M':
		return option_disassembler_style(value, &arguments->annotation.syntax);
	case 'p':
		return is_id_list(value) ? filter_option(arguments->filter, 'p', value)
					 : option_refuse("-p (--parent)", PARENT_MEANING
							 ", and -p with numbers is --pid");
	case OPTION_TIME_QUANTUM:
		return set_time_quantum(&arguments->time_quantum, value);
	case OPTION_PERCENT_LIMIT:
		return parse_decimal(value, &arguments->style.least_entry_percent)
			       ? NULL
			       : option_wrong("--percent-limit", value,
					      "a percentage, such as 0.5");
	default:
		apply_flag(arguments, id);
		return NULL;
	}
}

/* The browser has columns and trees of its own, so whoever asks for others gets text. */
static bool needs_text(const struct arguments *arguments)
{
	const struct report_style *style = &arguments->style;
	const struct tree_style *tree = &arguments->call_graph.style;

	return arguments->shows_header || arguments->fields.fields ||
	       field_list_has(&style->fields.columns, FIELD_PERIOD) || style->separator ||
	       style->is_hierarchy || report_fields_are_rearranged(&style->fields) ||
	       tree->form != TREE_GRAPH || tree->value != TREE_PERCENT;
}

static bool wants_children(const struct arguments *arguments)
{
	return field_list_has(&arguments->style.fields.columns, FIELD_CHILDREN) ||
	       arguments->fields.shows_children;
}

static enum detail detail_needed(const struct arguments *arguments)
{
	const struct call_graph_choice *call_graph = &arguments->call_graph;

	if (!arguments->is_plain || (call_graph->is_wanted && !call_graph->is_refused) ||
	    wants_children(arguments) || arguments->filter->symbols.count ||
	    sort_order_uses_source(&arguments->style.fields.order))
		return DETAIL_ALL;
	return call_graph->is_refused && arguments->chose_children ? DETAIL_FLAT
								   : DETAIL_FLAT_UNLESS_STACKS;
}

static struct error *prepare_reader(struct arguments *arguments, struct profile_reader *reader)
{
	const char *namesake = arguments->call_graph.namesake;

	if (namesake && !reader->path)
		return error_usage(
			"-g %s may be a kind of call graph, as in perf, or the file of that "
			"name; name the file to read with -i, as in `-g -i %s` or `-g %s "
			"-i " DEFAULT_RECORDING "`",
			namesake, namesake, namesake);
	/*
	 * Without nanoseconds, time slices that differ by less than a microsecond would read alike.
	 */
	arguments->fields.shows_nanoseconds |= arguments->time_quantum % MICROSECOND != 0;
	TRY(choose_fields(arguments, reader->waits.view));
	if (report_fields_have_time(&arguments->style.fields))
		reader->stack_counts.time_quantum = arguments->time_quantum;
	arguments->is_plain |= needs_text(arguments) || reader->waits.view || !browse_is_possible();
	/* The report has a table of its own for wakers. */
	reader->waits.shows_wakers = false;
	reader->shows_notes_itself = true;
	reader->detail = detail_needed(arguments);
	return NULL;
}

static struct error *check_time_slices(const struct profile_reader *reader)
{
	const struct profile *profile = &reader->profile;

	if (reader->wall_time.has_too_many_slices)
		return error_create("the waits cover too many time slices; give a longer "
				    "--time-quantum, or choose a part with --time");
	vector_each(event, &profile->events) {
		if (reader->stack_counts.time_quantum && profile_event_is_traced(profile, event))
			return error_create(
				"traced calls and spans cannot be sorted by time; choose "
				"a part with --time, or see them with `sonde view`");
	}
	return NULL;
}

static struct error *settle_style(struct arguments *arguments, const struct profile_reader *reader)
{
	struct report_style *style = &arguments->style;
	const struct call_graph_choice *call_graph = &arguments->call_graph;
	bool was_recorded_with_tree = profile_metadata(&reader->profile, METADATA_CALL_GRAPH);
	bool shows_tree =
		!call_graph->is_refused && (call_graph->is_wanted || was_recorded_with_tree);

	/* In a hierarchy, the rows under a row should add up to it. */
	if (!arguments->chose_children)
		arguments->fields.shows_children =
			(shows_tree || was_recorded_with_tree) && !style->is_hierarchy;
	style->counts_children = wants_children(arguments);
	style->shows_inlined = !reader->hides_inlined;
	style->shows_notes = !arguments->shows_header;
	style->tree = call_graph->style;
	if (!shows_tree)
		style->tree.order = TREE_NONE;
	else if (style->tree.order == TREE_NONE)
		style->tree.order = style->counts_children ? TREE_CALLER_FIRST : TREE_CALLEE_FIRST;
	return choose_fields(arguments, reader->waits.view);
}

static struct error *open_browser(struct arguments *arguments, struct profile_reader *reader)
{
	struct browser_setup setup = { .order = arguments->style.fields.order,
				       .sorts_by_children = arguments->style.counts_children,
				       .hides_inlined = reader->hides_inlined,
				       .annotation = arguments->annotation };

	setup.annotation.search.root = reader->search.root;
	setup.annotation.vmlinux = reader->vmlinux;
	reader->is_quiet = true; /* the browser has a key for the other events */
	TRY(profile_reader_choose_event(reader, NULL, &setup.annotation.event));
	return browse(&reader->stack_counts, setup);
}

static void write_tables(struct report_style style, const struct profile_reader *reader,
			 struct output *output)
{
	AUTO_FREE char *summary =
		reader->waits.view ? wall_time_describe(&reader->wall_time) : NULL;

	style.time_summary = summary;
	if (!report_write(&reader->stack_counts, &style, output))
		profile_reader_explain_empty(reader);
	if (reader->waits.view)
		wait_report_write(&reader->wall_time, style.separator, output);
}

static struct error *print(struct arguments *arguments, struct profile_reader *reader)
{
	LOCAL_OUTPUT(output);

	TRY(output_init(&output, "-", OUTPUT_SHARED));
	TRY(prepare_reader(arguments, reader));
	TRY(profile_reader_load(reader));
	TRY(check_time_slices(reader));
	if (arguments->shows_header)
		report_write_header(&reader->stack_counts, &output);
	if (!arguments->shows_only_header) {
		profile_reader_symbolize(reader);
		TRY(settle_style(arguments, reader));
		if (!arguments->is_plain && reader->stack_counts.rows.count)
			return open_browser(arguments, reader);
		write_tables(arguments->style, reader, &output);
	}
	return output_flush(&output);
}

struct error *command_report(char **argv, int *status)
{
	CLEANUP(profile_reader_deinit) struct profile_reader reader;
	struct arguments arguments = { .call_graph.style.least_percent = DEFAULT_TREE_PERCENT,
				       .filter = &reader.filter,
				       .time_quantum = DEFAULT_TIME_QUANTUM };

	(void)status;
	profile_reader_init(&reader);
	const struct option_group groups[] = {
		{ "Layout", specs, apply, &arguments },
		perf_time_options(&reader),
		filter_options(&reader.filter),
		wait_options(&reader.waits),
		input_options(&reader),
		refused_options(refused),
		perf_report_refusals(),
		perf_viewing_refusals(),
	};
	struct command_line line = {
		.usage = "sonde report [OPTIONS] [FILE]",
		.summary = "Shows where the time went. FILE is a pipe on stdin, or "
			   "else " DEFAULT_RECORDING ", by default.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.file = &reader.path,
	};

	TRY(options_parse(&line, argv));
	return line.showed_help ? NULL : print(&arguments, &reader);
}
