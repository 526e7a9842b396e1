/* `sonde dump`: prints each thread's current stack. record/dump.c takes the stacks. */
#include "record/dump.h"
#include "cli/commands.h"
#include "cli/record_options.h"

enum {
	OPTION_KERNEL = LONG_ONLY,
	OPTION_PLUMBING,
	OPTION_NO_INHERIT,
};

struct arguments {
	const char *process;
	struct thread_dump_style style;
	bool shows_interpreter_internals;
	bool no_inherit;
};

static const struct option_spec specs[] = {
	{ 'p', "pid", "PID", "the process, with its descendants", NULL },
	{ OPTION_NO_INHERIT, "no-inherit", NULL, "leave out the descendants", NULL },
	{ OPTION_KERNEL, "kernel", NULL, "show the kernel's frames too", NULL },
	{ OPTION_PLUMBING, "plumbing", NULL, "show the Python interpreter's own functions too",
	  NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	arguments->process = id == 'p' ? value : arguments->process;
	arguments->style.shows_kernel |= id == OPTION_KERNEL;
	arguments->shows_interpreter_internals |= id == OPTION_PLUMBING;
	arguments->no_inherit |= id == OPTION_NO_INHERIT;
	return NULL;
}

struct error *command_dump(char **argv, int *status)
{
	CLEANUP(target_deinit) struct target target = { 0 };
	CLEANUP(profile_deinit) struct profile profile;
	CLEANUP(free_pointer_at) thread_snapshots threads = { 0 };
	struct arguments arguments = { 0 };
	struct command_line line = {
		.usage = "sonde dump [OPTIONS] -p PID",
		.summary = "Prints every thread's stack now, without stopping the process.",
		.groups = &(struct option_group){ "Options", specs, apply, &arguments },
		.group_count = 1,
		.file = &arguments.process,
	};
	LOCAL_OUTPUT(output);

	(void)status;
	profile_init(&profile);
	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	target.no_inherit = arguments.no_inherit;
	TRY(target_from_word(&target, arguments.process));
	TRY(output_init(&output, "-", OUTPUT_SHARED));
	TRY(dump_threads(&target, &profile, &threads));
	profile.shows_interpreter_internals = arguments.shows_interpreter_internals;
	thread_dump_write(&profile, &threads, arguments.style, &output);
	return output_flush(&output);
}
