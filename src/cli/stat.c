/* `sonde stat`: its options, and their checks. record/stat.c does the counting. */
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/perf_record_flags.h"
#include "cli/record_options.h"
#include "linux/event_filter.h"
#include "record/stat.h"

#define LONGEST_MILLISECONDS UINT32_MAX

enum {
	OPTION_DURATION = LONG_ONLY,
	OPTION_FILTER,
	OPTION_PER_THREAD,
	OPTION_INTERVAL_COUNT,
	OPTION_TIMEOUT,
	OPTION_APPEND,
	OPTION_LOG_FD,
};

struct arguments {
	struct stat_options options;
	const char *path;
	char descriptor_path[sizeof("/dev/fd/2147483647")];
	bool appends;
	bool has_event_before_cgroup;
};

static const struct option_spec specs[] = {
	{ 'e', "event", "EVENT,...", "what to count; {a,b} keeps events together", NULL },
	{ OPTION_FILTER, "filter", "EXPRESSION", "only matching hits of the tracepoints before it",
	  NULL },
	{ 'd', "detailed", NULL, "add the caches; twice, the TLBs; thrice, prefetches", NULL },
	{ 'r', "repeat", "N", "run the command N times, and show the spread", NULL },
	{ 'I', "interval-print", "MS", "print the counts of each interval", NULL },
	{ OPTION_INTERVAL_COUNT, "interval-count", "N", "stop after N intervals", NULL },
	{ 'A', "no-aggr", NULL, "a row for each CPU; with -a, -C or -G", NULL },
	{ 'A', "per-cpu", NULL, NULL, NULL },
	{ OPTION_PER_THREAD, "per-thread", NULL, "a row for each thread; not with -a, -C or -G",
	  NULL },
	{ 'D', "delay", "MS", "start counting after this long", NULL },
	{ OPTION_DURATION, "duration", "SECONDS", "stop after this long", NULL },
	{ OPTION_TIMEOUT, "timeout", "MS", "the same, in milliseconds", NULL },
	{ 'x', "field-separator", "SEP", "print separated values", NULL },
	{ 'j', "json-output", NULL, "print a JSON object for each row", NULL },
	{ 'j', "json", NULL, NULL, NULL },
	{ 'o', "output", "FILE", "write here, not to stderr; - for stdout", NULL },
	{ OPTION_APPEND, "append", NULL, "add to that file", NULL },
	{ OPTION_LOG_FD, "log-fd", "FD", "write to this descriptor", NULL },
	{ 0 },
};

static struct error *set_milliseconds(const char *option, const char *value, uint64_t *nanoseconds)
{
	if (!parse_unsigned(value, nanoseconds) || !*nanoseconds ||
	    *nanoseconds > LONGEST_MILLISECONDS)
		return option_wrong(option, value, "milliseconds, such as 1000");
	*nanoseconds *= MILLISECOND;
	return NULL;
}

static struct error *set_runs(struct stat_options *options, const char *value)
{
	if (!parse_unsigned(value, &options->runs))
		return option_wrong("-r", value, "a number of runs, such as 5");
	return options->runs
		       ? NULL
		       : option_wrong("-r", value,
				      "a high number, and end it with Ctrl-C; only in perf is 0 "
				      "for ever");
}

static struct error *set_descriptor(struct arguments *arguments, const char *value)
{
	uint64_t fd;

	if (!parse_unsigned(value, &fd) || fd > INT32_MAX)
		return option_wrong("--log-fd", value, "a descriptor's number, such as 3");
	/* To perf, 0 means that none was given. */
	snprintf(arguments->descriptor_path, sizeof(arguments->descriptor_path), "/dev/fd/%d",
		 fd ? (int)fd : STDERR_FILENO);
	arguments->path = arguments->descriptor_path;
	return NULL;
}

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;
	struct stat_options *options = &arguments->options;

	switch (id) {
	case 'e':
		TRY(option_event_order(&options->target, &arguments->has_event_before_cgroup));
		return event_list_parse(value, &options->texts, &options->events);
	case OPTION_FILTER:
		return event_filter_add(value, &options->texts, &options->events);
	case 'r':
		return set_runs(options, value);
	case 'I':
		return set_milliseconds("-I", value, &options->interval);
	case OPTION_TIMEOUT:
		return set_milliseconds("--timeout", value, &options->duration);
	case OPTION_INTERVAL_COUNT:
		return parse_unsigned(value, &options->most_intervals)
			       ? NULL
			       : option_wrong("--interval-count", value, "a number, such as 10");
	case 'D':
		return option_delay(value, &options->delay);
	case OPTION_DURATION:
		return option_duration(value, &options->duration);
	case 'x':
		options->style.separator = strcmp(value, "\\t") ? value : "\t";
		return NULL;
	case 'o':
		arguments->path = value;
		return NULL;
	case OPTION_LOG_FD:
		return set_descriptor(arguments, value);
	default:
		arguments->appends |= id == OPTION_APPEND;
		options->detail += id == 'd';
		options->by_thread |= id == OPTION_PER_THREAD;
		options->by_cpu |= id == 'A';
		options->style.is_json |= id == 'j';
		return NULL;
	}
}

/* Refuses `stat record` and `stat report`, which perf lets be cut to three letters. */
static struct error *check_command(char **command)
{
	if (!command || !strcmp(command[-1], "--") || strlen(*command) < strlen("rec") ||
	    (!text_starts_with("record", *command) && !text_starts_with("report", *command)))
		return NULL;
	AUTO_FREE char *words = string_format("stat %s", *command);

	return option_refuse(words,
			     "saves counts to a file, or reads them back; use -x or -j with -o, "
			     "and put -- before a program of that name");
}

static struct error *check(const struct stat_options *options)
{
	if (target_is_empty(&options->target))
		return error_usage("there is nothing to count; give a command, or -p PID, -t TID, "
				   "-u USER, -C CPUS, -G CGROUP or -a");
	if (options->by_cpu && !target_is_cpu_wide(&options->target))
		return error_usage("-A needs whole CPUs; add -a, -C CPUS or -G CGROUP");
	if (options->by_thread && target_is_cpu_wide(&options->target))
		return option_refuse("--per-thread with -a, -C or -G",
				     "counts each thread of the machine; name the threads with -p, "
				     "-t or -u, or use `sonde top -s pid`");
	if (options->most_intervals && !options->interval)
		return error_usage("--interval-count needs -I");
	if (options->by_thread && options->runs > 1)
		return error_usage(
			"--per-thread does not go with -r, since each run has other threads");
	if (options->runs > 1 &&
	    (options->interval || (!options->target.command && !options->duration)))
		return error_usage("-r needs a command or --duration, and does not go with -I");
	return options->style.separator && options->style.is_json
		       ? error_usage("-x and -j are two layouts; give one of them")
		       : NULL;
}

static struct error *run(struct arguments *arguments, char **argv, int *status)
{
	const struct option_group groups[] = {
		{ "Counting", specs, apply, arguments },
		target_options(&arguments->options.target),
		perf_stat_defaults(),
		perf_stat_refusals(),
		perf_event_refusals(),
	};
	struct command_line line = {
		.usage = "sonde stat [OPTIONS] [--] [COMMAND...]",
		.summary = "Counts events for a command and all its children, or for a running "
			   "target.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.starts_command = any_word_starts_command,
	};
	LOCAL_OUTPUT(output);

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	arguments->options.target.command = line.command;
	arguments->options.writes_to_stderr =
		TEXT_IS_ANY(arguments->path, "/dev/stderr", "/dev/fd/2");
	TRY(check_command(line.command));
	TRY(check(&arguments->options));
	TRY(arguments->appends ? output_init_appending(&output, arguments->path)
			       : output_init(&output, arguments->path, OUTPUT_SHARED));
	return stat_run(&arguments->options, &output, status);
}

struct error *command_stat(char **argv, int *status)
{
	struct arguments arguments = { .options = { .runs = 1 }, .path = "/dev/fd/2" };
	struct error *error = run(&arguments, argv, status);

	stat_options_deinit(&arguments.options);
	return error;
}
