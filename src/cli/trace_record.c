/* `sonde trace record`: traces one command, in a session that ends with it. */

#include <unistd.h>

#include "cli/trace_event_options.h"
#include "trace/traced_run.h"

struct arguments {
	const char *output;
	bool is_quiet;
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	arguments->is_quiet |= id == 'q';
	arguments->output = id == 'o' ? value : arguments->output;
	return NULL;
}

struct error *trace_record(char **argv, int *status)
{
	static const struct option_spec specs[] = {
		{ 'o', "output", "DIR",
		  "the trace's folder, in place of a dated one in ~/sonde-traces", NULL },
		{ 'q', "quiet", NULL, "report only losses and errors", NULL },
		{ 0 },
	};
	struct arguments arguments = { 0 };
	CLEANUP(trace_event_options_deinit) struct trace_event_options options = { 0 };
	const struct option_group groups[] = { { "Options", specs, apply, &arguments },
					       trace_event_options(&options),
					       rule_options(&options.rule),
					       channel_options(&options.channel) };
	struct command_line line = { "sonde trace record [OPTIONS] [--] COMMAND...",
				     "Traces a command and its descendants until it ends.", groups,
				     COUNT_OF(groups), .starts_command = any_word_starts_command };
	AUTO_FREE char *name = string_format("record-%d", getpid());
	AUTO_FREE struct session_config *config = NULL;

	PARSE_OR_RETURN(&line, argv);
	if (!line.command)
		return error_usage("a command is missing; the usage is: %s", line.usage);
	TRY(config_create(name, arguments.output, &config));
	TRY(trace_event_options_configure(&options, config));
	return run_traced(TAKE(config), line.command, arguments.is_quiet, status);
}
