#include <unistd.h>

#include "base/message.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/record_options.h"
#include "cli/trace_choices.h"
#include "views/flame.h"

struct arguments {
	struct recording_plan plan;
	struct trace_choices trace;
	const char *path;
};

static const struct option_spec specs[] = {
	{ 'o', "output", "FILE",
	  DEFAULT_RECORDING " by default; - for stdout; FILE.svg or .html draws it", NULL },
	{ 'q', "quiet", NULL, "print only errors", NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	if (id == 'o')
		arguments->path = value;
	else
		arguments->plan.is_quiet = true;
	return NULL;
}

static void say_what_next(const char *path, uint64_t size, const struct recording_plan *plan)
{
	bool has_waits = plan->sampling.records_waits;
	LOCAL_BUFFER(input);
	LOCAL_BUFFER(amount);

	if (strcmp(path, DEFAULT_RECORDING) != 0) {
		buffer_append_text(&input, " -i ");
		text_append_shell_word(&input, path);
	}
	text_append_size(&amount, size);
	if (plan->trace)
		message("wrote %s (%s); next: `sonde view%s` or `sonde trace analyze%s`", path,
			buffer_text(&amount), buffer_text(&input), buffer_text(&input));
	else
		message("wrote %s (%s); next: `sonde report%s%s` or `sonde flame%s%s`", path,
			buffer_text(&amount), has_waits ? " --off-cpu" : "", buffer_text(&input),
			has_waits ? " --wall" : "", buffer_text(&input));
}

static struct error *record_to_file(struct recording_plan *plan, const char *path, int *status)
{
	CLEANUP(profile_deinit) struct profile profile;
	LOCAL_OUTPUT(output);

	profile_init(&profile);
	if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
		return error_usage("a recording is binary, and stdout is a terminal; pipe it, or "
				   "name a file with -o");
	TRY(output_init(&output, path, OUTPUT_PRIVATE));
	plan->stdout_is_taken = output_is_stdout(&output);
	TRY(recorder_run(plan, &profile, &output, (struct sample_sink){ 0 }, status));
	if (!plan->is_quiet && !plan->stdout_is_taken)
		say_what_next(path, output.written, plan);
	return NULL;
}

static struct error *run(struct arguments *arguments, char **argv, int *status)
{
	struct target *target = &arguments->plan.target;
	const struct option_group groups[] = {
		target_options(target),
		sampling_options(&arguments->plan),
		waiting_options(&arguments->plan.sampling),
		trace_beside_samples_options(&arguments->trace),
		channel_options(&arguments->trace.channel),
		{ "Output", specs, apply, arguments },
	};
	struct command_line line = {
		.usage = "sonde record [OPTIONS] [--] [COMMAND...]",
		.summary = "Samples a command and all its children, or a running target, with "
			   "whole stacks.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.starts_command = any_word_starts_command,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	target->command = line.command;
	if (target_is_empty(target))
		return error_usage("there is nothing to record; give a command, or -p PID, -t TID, "
				   "-u USER, -C CPUS, -G CGROUP or -a");
	TRY(trace_choices_plan(&arguments->trace, target, &arguments->plan.trace));
	if (arguments->plan.trace && arguments->plan.sampling.delay)
		return error_usage("-D does not delay tracing; leave it out, and read the "
				   "recording with --time");
	if (arguments->plan.trace && flame_is_picture(arguments->path) &&
	    !flame_is_page(arguments->path))
		return error_usage(
			"an SVG has no place for traced events; write a recording, or FILE.html");
	if (flame_is_picture(arguments->path))
		return record_and_draw(&arguments->plan, arguments->path, status);
	return record_to_file(&arguments->plan, arguments->path, status);
}

struct error *command_record(char **argv, int *status)
{
	struct arguments arguments = { .path = DEFAULT_RECORDING };
	struct error *error = run(&arguments, argv, status);

	recording_plan_deinit(&arguments.plan);
	trace_choices_deinit(&arguments.trace);
	return error;
}
