#include "views/script.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "views/report.h"

enum {
	OPTION_HEADER = LONG_ONLY,
	OPTION_NANOSECONDS,
};

struct arguments {
	struct script_style style;
	bool shows_header;
};

static const struct option_spec specs[] = {
	{ 'F', "fields", "FIELD,...", SCRIPT_FIELD_NAMES, NULL },
	{ 'G', "hide-call-graph", NULL, "one line for each sample", NULL },
	{ OPTION_NANOSECONDS, "ns", NULL, "times to the nanosecond", NULL },
	{ OPTION_HEADER, "header", NULL, "say where and how it was recorded", NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	arguments->style.hides_stacks |= id == 'G';
	arguments->style.shows_nanoseconds |= id == OPTION_NANOSECONDS;
	arguments->shows_header |= id == OPTION_HEADER;
	return id == 'F' ? script_fields_parse(&arguments->style.fields, value) : NULL;
}

struct error *command_script(char **argv, int *status)
{
	CLEANUP(reading_deinit) struct reading reading;
	struct arguments arguments = { 0 };
	LOCAL_OUTPUT(output);

	(void)status;
	reading_init(&reading);
	const struct option_group groups[] = {
		{ "Layout", specs, apply, &arguments },
		filter_options(&reading.filter),
		input_options(&reading),
	};
	struct command_line line = {
		.usage = "sonde script [OPTIONS] [FILE]",
		.summary = "Prints every sample, as `perf script` does.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.file = &reading.path,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	reading.keeps_samples = true;
	arguments.style.hides_inlined = reading.hides_inlined;
	TRY(output_init(&output, "-", OUTPUT_SHARED));
	TRY(reading_load(&reading));
	reading_complete_names(&reading);
	if (arguments.shows_header)
		report_write_header(&reading.tally, &output);
	if (!script_write(&reading.profile, &reading.samples, &reading.filter, arguments.style,
			  &output))
		reading_explain_nothing(&reading);
	return output_flush(&output);
}
