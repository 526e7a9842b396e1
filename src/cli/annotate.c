#include "base/output.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "views/annotation.h"

enum {
	OPTION_STDIO = LONG_ONLY,
	OPTION_NO_SOURCE,
};

struct arguments {
	struct annotation_request request;
	const char *event;
};

static const struct option_spec specs[] = {
	{ 's', "symbol", "SYMBOL", "the function; the hottest by default", NULL },
	{ 'e', "event", "EVENT", "the event to show; the first by default", NULL },
	{ OPTION_NO_SOURCE, "no-source", NULL, "leave out the source lines", NULL },
	{ OPTION_STDIO, "stdio", NULL, NULL, NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	if (id == 's')
		arguments->request.function = value;
	else if (id == 'e')
		arguments->event = value;
	arguments->request.hides_source |= id == OPTION_NO_SOURCE;
	return NULL;
}

static struct error *print(struct arguments *arguments, struct reading *reading)
{
	CLEANUP(annotation_deinit) struct annotation annotation = { 0 };
	LOCAL_OUTPUT(output);

	TRY(output_init(&output, "-", OUTPUT_SHARED));
	TRY(reading_load(reading));
	TRY(reading_choose_event(reading, arguments->event, &arguments->request.event));
	reading_explain_shortfall(reading);
	reading->is_quiet = true; /* other files' missing names do not matter here */
	reading_complete_names(reading);
	arguments->request.search = reading->search;
	arguments->request.vmlinux = reading->vmlinux;
	struct error *error = annotation_build(&annotation, &reading->tally, arguments->request);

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
	CLEANUP(reading_deinit) struct reading reading;
	struct arguments arguments = { 0 };

	(void)status;
	reading_init(&reading);
	const struct option_group groups[] = {
		{ "Annotation", specs, apply, &arguments },
		filter_options(&reading.filter),
		input_options(&reading),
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
	if (arguments.request.function && !reading.path &&
	    (!strcmp(arguments.request.function, "-") ||
	     import_is_recording(arguments.request.function)))
		reading.path = TAKE(arguments.request.function);
	return line.showed_help ? NULL : print(&arguments, &reading);
}
