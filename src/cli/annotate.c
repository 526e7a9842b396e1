/* `sonde annotate`: prints a function's instructions and source lines, with their shares. */
#include "base/output.h"
#include "cli/commands.h"
#include "cli/perf_report_flags.h"
#include "views/annotate/annotation.h"

enum {
	OPTION_STDIO = LONG_ONLY,
	OPTION_SOURCE,
	OPTION_NO_SOURCE,
};

struct arguments {
	struct annotation_request request;
	const char *event;
};

static const struct option_spec specs[] = {
	{ 's', "symbol", "SYMBOL", "the function; the hottest by default", NULL },
	{ 'e', "event", "EVENT", "the event to show; the first by default", NULL },
	{ 'l', "print-line", NULL, "rank the source lines, and name them beside hot instructions",
	  NULL },
	{ 'M', "disassembler-style", "STYLE", "att, the default, or intel", NULL },
	{ OPTION_NO_SOURCE, "no-source", NULL, "leave out the source lines", NULL },
	{ OPTION_SOURCE, "source", NULL, NULL, NULL },
	{ OPTION_STDIO, "stdio", NULL, NULL, NULL },
	{ OPTION_STDIO, "stdio2", NULL, NULL, NULL },
	{ 0 },
};

static const struct option_spec refused[] = {
	REFUSED('n', "show-nr-samples",
		"shows counts in place of shares; the heading has their sum"),
	REFUSED(0, "show-total-period", "shows periods in place of shares"),
	REFUSED('P', "full-paths", "shows whole paths; Sonde shows what tells files apart"),
	REFUSED(0, "tui", "opens the browser; `sonde report` does, and annotates there"),
	REFUSED(0, "percent-limit", "chooses the functions to annotate; name one"),
	REFUSED(0, "skip-missing", "passes over functions whose code is missing; name one"),
	REFUSED(0, "data-type", "shows the data types that were accessed"),
	REFUSED(0, "code-with-type", "adds the data type to each access"),
	REFUSED(0, "type-stat", "counts the accesses whose data types were found"),
	REFUSED(0, "insn-stat", "counts the instructions whose data types were found"),
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	if (id == 's')
		arguments->request.function = value;
	else if (id == 'e')
		arguments->event = value;
	else if (id == 'M')
		return option_disassembler_style(value, &arguments->request.syntax);
	else if (id == OPTION_SOURCE || id == OPTION_NO_SOURCE)
		arguments->request.hides_source = id == OPTION_NO_SOURCE;
	arguments->request.ranks_lines |= id == 'l';
	return NULL;
}

static struct error *print(struct arguments *arguments, struct profile_reader *reader)
{
	CLEANUP(annotation_deinit) struct annotation annotation = { 0 };
	LOCAL_OUTPUT(output);

	TRY(output_init(&output, "-", OUTPUT_SHARED));
	TRY(profile_reader_load(reader));
	TRY(profile_reader_choose_event(reader, arguments->event, &arguments->request.event));
	profile_reader_explain_shortfall(reader);
	reader->is_quiet = true; /* other files' missing names do not matter here */
	profile_reader_symbolize(reader);
	arguments->request.search = reader->search;
	arguments->request.vmlinux = reader->vmlinux;
	struct error *error =
		annotation_build(&annotation, &reader->stack_counts, arguments->request);

	vector_each(line, &annotation.lines)
		buffer_format(&output.pending, "%s\n", line->text);
	struct error *failure = output_flush(&output);

	if (!failure)
		return error;
	error_destroy(error);
	return failure;
}

struct error *command_annotate(char **argv, int *status)
{
	CLEANUP(profile_reader_deinit) struct profile_reader reader;
	struct arguments arguments = { 0 };

	(void)status;
	profile_reader_init(&reader);
	const struct option_group groups[] = {
		{ "Annotation", specs, apply, &arguments },
		perf_time_options(&reader),
		filter_options(&reader.filter),
		input_options(&reader),
		refused_options(refused),
		perf_report_refusals(),
		perf_viewing_refusals(),
	};
	struct command_line line = {
		.usage = "sonde annotate [OPTIONS] [SYMBOL]",
		.summary = "Shows a function's instructions with their shares, among its source "
			   "lines.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.file = &arguments.request.function,
	};

	TRY(options_parse(&line, argv));
	if (arguments.request.function && !reader.path &&
	    (!strcmp(arguments.request.function, "-") ||
	     import_is_recording(arguments.request.function)))
		reader.path = TAKE(arguments.request.function);
	return line.showed_help ? NULL : print(&arguments, &reader);
}
