/* `sonde export`: writes its inputs for pprof, speedscope, the Firefox Profiler or Perfetto. */
#include <unistd.h>

#include "formats/export/export.h"

#include "base/message.h"
#include "cli/commands.h"
#include "cli/input_options.h"
#include "cli/timeline_load.h"

#define FORMAT_NAMES "pprof, speedscope, firefox or perfetto"

enum {
	OPTION_FORMAT = LONG_ONLY,
};

static const struct export_format {
	const char *name;
	void (*write)(const struct export *export);
	bool needs_stacks;
	bool needs_times;
	const char *next_step;
} formats[] = {
	{ "pprof", export_pprof, true, false, "`go tool pprof` opens it" },
	{ "speedscope", export_speedscope, true, false, "speedscope opens it" },
	{ "firefox", export_firefox, false, false, "profiler.firefox.com opens it" },
	{ "perfetto", export_perfetto, false, true, "ui.perfetto.dev opens it" },
};

struct arguments {
	const struct export_format *format;
	const char *path;
	const char *event;
};

static const struct option_spec specs[] = {
	{ OPTION_FORMAT, "format", "FORMAT", FORMAT_NAMES, NULL },
	{ 'o', "output", "FILE", "stdout by default, if that is redirected", NULL },
	{ 'e', "event", "EVENT", "the event, or spans or calls; the first by default", NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	if (id != OPTION_FORMAT) {
		*(id == 'o' ? &arguments->path : &arguments->event) = value;
		return NULL;
	}
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		arguments->format = &formats[i];
		if (!strcmp(value, formats[i].name))
			return NULL;
	}
	return option_wrong("--format", value, FORMAT_NAMES);
}

static struct error *write_export(const struct export_format *format, struct timeline_load *load,
				  struct output *output)
{
	struct timeline *timeline = &load->timeline;
	struct export export = { timeline, NO_MEASURE, output };
	bool is_quiet = load->reader->is_quiet;

	for (uint32_t id = (uint32_t)timeline->measures.count; id--;) {
		if (!load->measure || timeline->measures.items[id].name == load->measure)
			export.measure = id;
	}
	if (format->needs_stacks && export.measure == NO_MEASURE)
		return error_create("%s shows stacks, and there are no samples, waits, spans or "
				    "calls; events alone go to perfetto or firefox",
				    format->name);
	if (format->needs_times && timeline->sums.count &&
	    !(timeline->samples.count + timeline->events.count + timeline->waits.count))
		return error_create(
			"%s shows times, and the input has only sums; choose another --format",
			format->name);
	format->write(&export);
	TRY(output_flush(output));
	TRY(output_publish(output, REPLACE_EARLIER));
	if (!is_quiet && strcmp(output->path, "-") != 0)
		message("wrote %s; %s", output->path, format->next_step);
	return NULL;
}

struct error *command_export(char **argv, int *status)
{
	struct arguments arguments = { .path = "-" };
	CLEANUP(profile_reader_deinit) struct profile_reader reader;
	CLEANUP(timeline_load_deinit) struct timeline_load load;
	LOCAL_OUTPUT(output);

	(void)status;
	profile_reader_init(&reader);
	timeline_load_init(&load, &reader, false);
	const struct option_group groups[] = {
		{ "Output", specs, apply, &arguments },
		input_options(&reader),
		filter_options(&reader.filter),
		wait_options(&reader.waits),
	};
	struct command_line line = {
		.usage = "sonde export --format FORMAT [-o FILE] [OPTIONS] [INPUT...]",
		.summary = "Writes samples, waits and events for another tool, with their threads, "
			   "units and times.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.operands = &load.paths,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	if (!arguments.format)
		return error_usage("say what to write with --format: " FORMAT_NAMES);
	if (!strcmp(arguments.path, "-") && isatty(STDOUT_FILENO))
		return error_usage("an export is not for a terminal; name a file with -o");
	load.event = arguments.event;
	TRY(timeline_load_open_output(&load, arguments.path, &output));
	TRY(timeline_load_inputs(&load));
	return write_export(arguments.format, &load, &output);
}
