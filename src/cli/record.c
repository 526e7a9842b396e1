/* `sonde record`: its output options, and their checks. record/recorder.c does the recording. */
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/perf_record_flags.h"
#include "cli/profile_reader.h"
#include "cli/record_options.h"
#include "cli/trace_event_options.h"
#include "views/flame/flame.h"

#define SHORTEST_FILE (100 * MILLISECOND)
#define DAY (SECOND * 24 * 60 * 60)
#define MOST_DAYS 10000

struct arguments {
	struct record_options options;
	struct trace_event_options trace;
	const char *path;
};

enum {
	OPTION_SWITCH_OUTPUT = LONG_ONLY,
	OPTION_SWITCH_MAX_FILES,
	OPTION_TIMESTAMP_FILENAME,
};

/* As in perf, the unit tells a size from a time: 10M is bytes, and 10m minutes. */
static bool parse_switch(const char *text, struct switch_output_options *switch_output)
{
	size_t length = strlen(text);
	AUTO_FREE char *number = string_format("%.*s", (int)length - 1, text);
	uint64_t days;

	switch_output->size = switch_output->interval = 0;
	switch (length ? text[length - 1] : 0) {
	case 'B':
		return parse_unsigned(number, &switch_output->size) && switch_output->size;
	case 'K':
	case 'M':
	case 'G':
		return parse_size(text, &switch_output->size) && switch_output->size;
	case 's':
	case 'm':
	case 'h':
		return parse_duration(text, &switch_output->interval) &&
		       switch_output->interval >= SHORTEST_FILE;
	case 'd':
		if (!parse_unsigned(number, &days) || days > MOST_DAYS)
			return false;
		switch_output->interval = days * DAY;
		return days;
	default:
		return !strcmp(text, "signal");
	}
}

static bool is_switch(const char *word)
{
	return parse_switch(word, &(struct switch_output_options){ 0 });
}

static const struct option_spec specs[] = {
	{ 'o', "output", "FILE",
	  DEFAULT_RECORDING " by default; - for stdout; FILE.svg or .html draws it", NULL },
	{ OPTION_SWITCH_OUTPUT, "switch-output", "WHEN",
	  "begin a new file on SIGUSR2, and at a size or time such as 50M or 10m", is_switch },
	{ OPTION_SWITCH_MAX_FILES, "switch-max-files", "N", "keep only the latest N of those files",
	  NULL },
	{ OPTION_TIMESTAMP_FILENAME, "timestamp-filename", NULL,
	  "name the finished file FILE.TIMESTAMP, as --switch-output does", NULL },
	{ 'd', "data", NULL, "keep every event's data address, for `script -F addr`", NULL },
	{ 'q', "quiet", NULL, "print only errors", NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;
	struct switch_output_options *switch_output = &arguments->options.switch_output;

	switch (id) {
	case 'o':
		arguments->path = value;
		return NULL;
	case 'd':
		arguments->options.sampling.takes_addresses = true;
		return NULL;
	case OPTION_SWITCH_OUTPUT:
		switch_output->is_wanted = switch_output->has_timestamps = true;
		return parse_switch(value ? value : "signal", switch_output)
			       ? NULL
			       : option_wrong("--switch-output", value,
					      "signal, a size in B, K, M or G, or a time in s, m, "
					      "h or d");
	case OPTION_SWITCH_MAX_FILES:
		return parse_unsigned(value, &switch_output->most_files)
			       ? NULL
			       : option_wrong("--switch-max-files", value, "a number, such as 24");
	case OPTION_TIMESTAMP_FILENAME:
		switch_output->has_timestamps = true;
		return NULL;
	default:
		arguments->options.is_quiet = true;
		return NULL;
	}
}

static const char *switch_option(const struct record_options *options)
{
	return options->switch_output.is_wanted ? "--switch-output" : "--timestamp-filename";
}

static struct error *check_switch_output(const struct record_options *options, const char *path)
{
	const struct switch_output_options *switch_output = &options->switch_output;

	if (switch_output->most_files && !switch_output->is_wanted)
		return error_usage("--switch-max-files needs --switch-output");
	if (!switch_output->has_timestamps)
		return NULL;
	if (options->trace)
		return error_usage("%s does not go with --trace; leave one out",
				   switch_option(options));
	return flame_is_picture(path) ? error_usage("%s is for recordings; draw each afterwards, "
						    "with `sonde flame -i FILE`",
						    switch_option(options))
				      : NULL;
}

static void say_what_next(const char *path, uint64_t size, const struct record_options *options)
{
	bool has_waits = options->sampling.records_waits;
	LOCAL_BUFFER(input);
	LOCAL_BUFFER(amount);

	if (strcmp(path, DEFAULT_RECORDING) != 0) {
		buffer_append_text(&input, " -i ");
		text_append_shell_word(&input, path);
	}
	text_append_size(&amount, size);
	if (options->trace)
		message("wrote %s (%s); next: `sonde view%s` or `sonde trace analyze%s`", path,
			buffer_text(&amount), buffer_text(&input), buffer_text(&input));
	else
		message("wrote %s (%s); next: `sonde report%s%s` or `sonde flame%s%s`", path,
			buffer_text(&amount), has_waits ? " --off-cpu" : "", buffer_text(&input),
			has_waits ? " --wall" : "", buffer_text(&input));
}

static struct error *record_to_file(struct record_options *options, const char *path, int *status)
{
	CLEANUP(profile_deinit) struct profile profile;
	LOCAL_OUTPUT(output);

	profile_init(&profile);
	if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
		return error_usage("a recording is binary, and stdout is a terminal; pipe it, or "
				   "name a file with -o");
	TRY(output_init(&output, path, OUTPUT_PRIVATE));
	if (options->switch_output.has_timestamps && !output.temporary_name)
		return error_usage(
			"%s needs a recording in a file that it can rename; give one with -o",
			switch_option(options));
	options->stdout_is_taken = output_is_stdout(&output);
	options->sampling.takes_payloads = true;
	TRY(recorder_run(options, &profile, &output, (struct sample_sink){ 0 }, status));
	if (!options->is_quiet && !options->stdout_is_taken)
		say_what_next(options->switch_output.has_timestamps ? output.path : path,
			      output.written, options);
	return NULL;
}

static struct error *run(struct arguments *arguments, char **argv, int *status)
{
	struct target *target = &arguments->options.target;
	const struct option_group groups[] = {
		target_options(target),
		sampling_options(&arguments->options),
		off_cpu_options(&arguments->options.sampling),
		record_trace_options(&arguments->trace),
		channel_options(&arguments->trace.channel),
		{ "Output", specs, apply, arguments },
		perf_record_defaults(),
		perf_record_refusals(),
		perf_sampling_refusals(),
		perf_event_refusals(),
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
	TRY(trace_event_options_for_record(&arguments->trace, target, &arguments->options.trace));
	if (arguments->trace.channel.overwrites && !arguments->options.trace)
		return option_refuse("--overwrite without --trace",
				     "keeps only the latest samples; `sonde watch` does, and saves "
				     "them on SIGUSR1");
	TRY(check_switch_output(&arguments->options, arguments->path));
	if (arguments->options.trace && arguments->options.sampling.delay)
		return error_usage("-D does not delay tracing; leave it out, and read the "
				   "recording with --time");
	if (arguments->options.trace && flame_is_picture(arguments->path) &&
	    !flame_is_page(arguments->path))
		return error_usage(
			"an SVG has no place for traced events; write a recording, or FILE.html");
	if (flame_is_picture(arguments->path))
		return record_and_draw(&arguments->options, arguments->path, status);
	return record_to_file(&arguments->options, arguments->path, status);
}

struct error *command_record(char **argv, int *status)
{
	struct arguments arguments = { .path = DEFAULT_RECORDING };
	struct error *error = run(&arguments, argv, status);

	record_options_deinit(&arguments.options);
	trace_event_options_deinit(&arguments.trace);
	return error;
}
