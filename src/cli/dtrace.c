/* `sonde dtrace`: parses dtrace's flags, also from a #! line, for dtrace/driver.h. */
#include <stdio.h>

#include "base/message.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "dtrace/driver.h"

enum {
	OPTION_JSON = LONG_ONLY,
};

struct arguments {
	struct d_driver_options options;
	struct arena arena;
	bool shows_version;
};

static const struct option_spec program_specs[] = {
	{ 's', NULL, "FILE", "run a D script", NULL },
	{ 'n', NULL, "PROGRAM", "run D given here; a lone word names a probe", NULL },
	{ 'f', NULL, "PROGRAM", "the same, where it names a function", NULL },
	{ 'm', NULL, "PROGRAM", "the same, where it names a module", NULL },
	{ 'P', NULL, "PROGRAM", "the same, where it names a provider", NULL },
	{ 'c', NULL, "COMMAND", "start a command as $target, and stop when it ends", NULL },
	{ 'p', NULL, "PID", "take a process as $target, and stop when it ends", NULL },
	{ 'l', NULL, NULL, "list the probes that match, instead of enabling them", NULL },
	{ 'v', NULL, NULL, "with -l, list their arguments too", NULL },
	{ 'e', NULL, NULL, "only compile", NULL },
	{ 'S', NULL, NULL, "show the BPF code", NULL },
	{ 'C', NULL, NULL, "run the C preprocessor first", NULL },
	{ 'D', NULL, "NAME[=VALUE]", "define a macro for it", NULL },
	{ 'U', NULL, "NAME", "undefine one", NULL },
	{ 'I', NULL, "FOLDER", "look for its headers there too", NULL },
	{ 'o', NULL, "FILE", "append the output to a file", NULL },
	{ 'V', NULL, NULL, "show the version", NULL },
	{ 0 },
};

static const struct option_spec setting_specs[] = {
	{ 'q', NULL, NULL, "print only what the script prints", NULL },
	{ 'F', NULL, NULL, "indent entries and returns as a flow", NULL },
	{ OPTION_JSON, "json", NULL, "print JSON lines", NULL },
	{ 'w', NULL, NULL, "allow system(), raise(), stop() and freopen()", NULL },
	{ 'Z', NULL, NULL, "allow descriptions that match no probe", NULL },
	{ 'b', NULL, "SIZE", "the buffer's size, such as 16m", NULL },
	{ 'x', NULL, "NAME[=VALUE]", "set an option, as #pragma D option does", NULL },
	{ 0 },
};

static const char *joined(struct arguments *arguments, const char *first, const char *second)
{
	AUTO_FREE char *text = string_format("%s%s", first, second);

	return arena_copy_text(&arguments->arena, text, strlen(text));
}

static struct error *add_command(struct arguments *arguments, const char *line)
{
	char **words;

	if (!parse_words(line, &arguments->arena, &words) || !*words)
		return option_wrong("-c", line,
				    "a command and its arguments, with each quote closed");
	arguments->options.target_is_command |= !arguments->options.pids.count;
	vector_push(&arguments->options.commands, words);
	return NULL;
}

static struct error *add_process(struct arguments *arguments, const char *word)
{
	CLEANUP(target_deinit) struct target target = { 0 };

	TRY(target_from_word(&target, word));
	vector_push(&arguments->options.pids, target.pids.items[0]);
	return NULL;
}

static struct error *apply_program(void *context, int id, const char *value)
{
	static const char by_field[] = "Pmfn";
	struct arguments *arguments = context;
	struct d_driver_options *options = &arguments->options;

	if (id == 'c' || id == 'p')
		return (id == 'c' ? add_command : add_process)(arguments, value);
	if (id == 's' || strchr(by_field, id))
		vector_push(&options->sources,
			    { value, id == 's',
			      id == 's' ? D_PROBE
					: (enum d_probe_field)(strchr(by_field, id) - by_field) });
	if (strchr("DUI", id))
		vector_push(&options->preprocessor_options,
			    joined(arguments, (char[]){ '-', (char)id, '\0' }, value));
	options->output_path = id == 'o' ? value : options->output_path;
	options->only_lists |= id == 'l';
	options->is_verbose |= id == 'v';
	options->only_compiles |= id == 'e';
	options->shows_code |= id == 'S';
	options->preprocesses |= id == 'C';
	arguments->shows_version |= id == 'V';
	return NULL;
}

static struct error *apply_setting(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	vector_push(&arguments->options.settings, id == 'q'   ? "quiet"
						  : id == 'F' ? "flowindent"
						  : id == 'w' ? "destructive"
						  : id == 'Z' ? "zdefs"
						  : id == 'b' ? joined(arguments, "bufsize=", value)
						  : id == 'x' ? value
							      : "oformat=json");
	return NULL;
}

static void arguments_deinit(struct arguments *arguments)
{
	struct d_driver_options *options = &arguments->options;

	vector_deinit(&options->sources);
	vector_deinit(&options->arguments);
	vector_deinit(&options->settings);
	vector_deinit(&options->preprocessor_options);
	vector_deinit(&options->commands);
	vector_deinit(&options->pids);
	arena_deinit(&arguments->arena);
}

/* In a script with CRLF line ends, the last option of the #! line ends in a carriage return. */
static void trim_interpreter_options(char **argv)
{
	for (; *argv; argv++) {
		if (**argv != '-' || !text_ends_with(*argv, "\r"))
			continue;
		for (char *last = strrchr(*argv, '\r'); strchr(" \t\r", *last); last--)
			*last = '\0';
	}
}

/* Linux passes all that follows the program in a #! line as one word, such as "-q -s". */
static char **split_interpreter_options(char **argv, struct arena *arena)
{
	const char *last = argv[1] && argv[2] ? strrchr(argv[1], ' ') : NULL;
	char **words;

	if (!last || *argv[1] != '-' || last[1] != '-' || !text_ends_with(last, "s") ||
	    !parse_words(argv[1], arena, &words))
		return argv;
	LOCAL_VECTOR(char *, all);

	vector_push(&all, argv[0]);
	while (*words)
		vector_push(&all, *words++);
	for (argv += 2; *argv; argv++)
		vector_push(&all, *argv);
	vector_push(&all, NULL);
	return memcpy(arena_allocate(arena, all.count * sizeof(char *)), all.items,
		      all.count * sizeof(char *));
}

struct error *command_dtrace(char **argv, int *status)
{
	CLEANUP(arguments_deinit) struct arguments arguments = { .options.output_path = "-" };
	const struct option_group groups[] = {
		{ "What to run", program_specs, apply_program, &arguments },
		{ "Options of D", setting_specs, apply_setting, &arguments },
	};
	struct command_line line = {
		.usage = "sonde dtrace [OPTIONS] -s FILE | -n PROGRAM [ARGUMENT...]",
		.summary = "Runs D scripts, with dtrace's flags and dtrace's output. "
			   "docs/reference/dtrace.md is the guide.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.operands = &arguments.options.arguments,
	};

	message_set_program("dtrace");
	trim_interpreter_options(argv);
	argv = split_interpreter_options(argv, &arguments.arena);
	/* Builds call dtrace with these, and must not take the help for a header. */
	if (argv[1] && argv[2] && TEXT_IS_ANY(argv[1], "-h", "-G"))
		return error_usage("Sonde does not build probes into programs (%s); use "
				   "systemtap-sdt-dev's dtrace",
				   argv[1]);
	if (argv[1] && TEXT_IS_ANY(argv[1], "-a", "-A"))
		return error_usage("Sonde does not have anonymous tracing (%s); start the script "
				   "from a boot service",
				   argv[1]);
	TRY(options_parse(&line, argv));
	if (arguments.shows_version)
		puts("dtrace: Sonde " SONDE_VERSION);
	if (line.showed_help || arguments.shows_version)
		return NULL;
	if (!arguments.options.sources.count && !arguments.options.only_lists)
		return error_usage("no probes specified; give a script with -s or -n, or list the "
				   "probes with -l");
	return d_driver_run(&arguments.options, status);
}
