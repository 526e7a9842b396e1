#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "base/text.h"
#include "cli/commands.h"

#define STATUS_FAILURE 1
#define STATUS_USAGE 2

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

static void print_usage(FILE *stream)
{
	fputs("usage: sonde COMMAND [OPTIONS]\n\n", stream);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(stream, "  %-10s%s\n", commands[i].name, commands[i].summary);
	fputs("\nStart with `sonde flame -- PROGRAM`. `sonde COMMAND --help` lists the options.\n",
	      stream);
}

static struct error *dispatch(char **argv, int *status)
{
	char *as_help[] = { argv[1], "--help", NULL };

	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "version")) {
		puts("sonde " SONDE_VERSION);
		return NULL;
	}
	if (!strcmp(argv[0], "help") || !strcmp(argv[0], "--help") || !strcmp(argv[0], "-h")) {
		if (!argv[1]) {
			print_usage(stdout);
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

/* If one of these is closed, the next file opened would take its number and receive messages. */
static void occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			(void)!open("/dev/null", O_RDONLY | O_CLOEXEC);
	}
}

int main(int argc, char **argv)
{
	int status = 0;

	occupy_standard_descriptors();
	/* For the widths of characters alone. Output is UTF-8 in every locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	bool is_dtrace = argc && TEXT_IS_ANY(text_base_name(argv[0]), "dtrace", "sonde-dtrace");
	bool is_link = is_dtrace || (argc && !strcmp(text_base_name(argv[0]), "lttng"));

	if (is_link) {
		argv[0] = is_dtrace ? "dtrace" : "trace";
	} else if (argc < 2) {
		print_usage(stderr);
		return STATUS_USAGE;
	}
	struct error *error = dispatch(argv + !is_link, &status);

	if (error && error->number != EPIPE) {
		if (!error->was_shown)
			message("%s", error->message);
		if (error->is_usage)
			status = STATUS_USAGE;
		else if (!status)
			status = STATUS_FAILURE;
	}
	error_destroy(error);
	return status;
}
