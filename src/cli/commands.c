/* The table of subcommands, and the top-level --help and --version. */
#include "cli/commands.h"

#include <string.h>

static const struct {
	const char *name;
	struct error *(*run)(char **argv, int *status);
	const char *summary;
} commands[] = {
	{ "record", command_record, "sample a command, processes, CPUs or the whole machine" },
	{ "report", command_report, "show where the time went, as a table or as call trees" },
	{ "flame", command_flame, "draw a flame graph, from a recording or in one step" },
	{ "view", command_view, "write a page with a timeline of samples, waits and events" },
	{ "fold", command_fold, "print folded stacks, one line for each" },
	{ "top", command_top, "watch each CPU's load and the hottest functions, live" },
	{ "watch", command_watch, "save the minutes around a spike; serve or push profiles" },
	{ "stat", command_stat, "count events, and say what they suggest" },
	{ "annotate", command_annotate, "show a function's instructions with their shares" },
	{ "script", command_script, "print every sample" },
	{ "diff", command_diff, "show what changed between two profiles" },
	{ "export", command_export, "write a profile for pprof, speedscope, Firefox or Perfetto" },
	{ "dump", command_dump, "print every thread's stack now" },
	{ "perfmap", command_perfmap, "list a JVM's generated code for other tools" },
	{ "dtrace", command_dtrace, "run a D script, as dtrace does" },
	{ "trace", command_trace, "record and print tracepoints, as lttng and babeltrace2 do" },
	{ "list", command_list, "list the events of this machine" },
	{ "doctor", command_doctor,
	  "show what this kernel and user allow, and how to get the rest" },
};

void commands_print_usage(FILE *stream)
{
	fputs("usage: sonde COMMAND [OPTIONS]\n\n"
	      "Profiles and traces programs, with no rebuild and no restart.\n\nCommands:\n",
	      stream);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(stream, "  %-10s%s\n", commands[i].name, commands[i].summary);
	fputs("\nStart with `sonde flame -- PROGRAM`. `sonde COMMAND --help` lists the options, "
	      "with\n"
	      "examples, and `sonde --version` names the release.\n",
	      stream);
}

struct error *commands_dispatch(char **argv, int *status)
{
	char *as_help[] = { argv[1], "--help", NULL };

	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "version")) {
		puts("sonde " SONDE_VERSION);
		return NULL;
	}
	if (!strcmp(argv[0], "help") || !strcmp(argv[0], "--help") || !strcmp(argv[0], "-h")) {
		if (!argv[1]) {
			commands_print_usage(stdout);
			return NULL;
		}
		argv = as_help;
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argv, status);
	}
	return error_usage("unknown command '%s'; `sonde --help` lists the commands", argv[0]);
}
