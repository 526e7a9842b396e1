/* `sonde top`: its options. record/top.c runs the live view. */
#include "record/top.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parse.h"
#include "cli/commands.h"
#include "cli/perf_record_flags.h"
#include "cli/perf_report_flags.h"
#include "cli/record_options.h"
#include "views/tui/browse.h"

#define USUAL_DELAY (2 * SECOND)
#define SHORTEST_DELAY (100 * MILLISECOND)
#define USUAL_ENTRIES 20

enum {
	OPTION_STDIO = LONG_ONLY,
	OPTION_TUI,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_HIDE_IDLE,
	OPTION_PLUMBING,
	OPTION_SOURCE,
	OPTION_NO_SOURCE,
};

struct arguments {
	struct top_options options;
	bool has_chosen_order; /* by self time or with children */
};

static const struct option_spec specs[] = {
	{ OPTION_STDIO, "stdio", NULL, "print text again and again; the default without a terminal",
	  NULL },
	{ OPTION_TUI, "tui", NULL, NULL, NULL },
	{ 'd', "delay", "SECONDS", "the time between refreshes; 2 by default", NULL },
	{ 'D', NULL, "MS", "begin to sample after this long", NULL },
	{ 'E', "entries", "N", "how many functions the text shows; 20 by default", NULL },
	{ 's', "sort", "KEY,...", SORT_KEY_NAMES, NULL },
	{ OPTION_CHILDREN, "children", NULL,
	  "order by the time in all that a function calls; -g does too", NULL },
	{ OPTION_NO_CHILDREN, "no-children", NULL, NULL, NULL },
	{ 'U', "hide_user_symbols", NULL, "hide user code", NULL },
	{ 'K', "hide_kernel_symbols", NULL, "hide the kernel", NULL },
	{ OPTION_HIDE_IDLE, "hide-idle", NULL, "leave out the samples of idle CPUs", NULL },
	{ OPTION_PLUMBING, "plumbing", NULL, "show the Python interpreter's own functions too",
	  NULL },
	{ 'k', "vmlinux", "FILE", "the running kernel's image, for annotating", NULL },
	{ 'M', "disassembler-style", "STYLE", "att or intel, for annotating", NULL },
	{ OPTION_NO_SOURCE, "no-source", NULL, "leave the source lines out of that", NULL },
	{ OPTION_SOURCE, "source", NULL, NULL, NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;
	struct top_options *options = &arguments->options;

	switch (id) {
	case 'D':
		/* perf's -D takes no value, so with a number it can only be Sonde's. */
		return isdigit((unsigned char)*value)
			       ? option_delay(value, &options->recording.sampling.delay)
			       : option_refuse("-D without milliseconds",
					       "prints the symbol table; `nm` does");
	case OPTION_STDIO:
	case OPTION_TUI:
		options->is_plain = id == OPTION_STDIO;
		return NULL;
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
		options->view.sorts_by_children = id == OPTION_CHILDREN;
		arguments->has_chosen_order = true;
		return NULL;
	case 'd':
		return parse_duration(value, &options->delay) && options->delay >= SHORTEST_DELAY
			       ? NULL
			       : option_wrong("--delay", value, "0.1 seconds or more");
	case 'E':
		return parse_unsigned(value, &options->entries) && options->entries
			       ? NULL
			       : option_wrong("--entries", value, "a number, such as 20");
	case 's':
		return sort_order_parse(&options->view.order, value);
	case 'M':
		return option_disassembler_style(value, &options->view.annotation.syntax);
	case OPTION_SOURCE:
	case OPTION_NO_SOURCE:
		options->view.annotation.hides_source = id == OPTION_NO_SOURCE;
		return NULL;
	case 'k':
		options->view.annotation.vmlinux = value;
		return NULL;
	default:
		options->shows_interpreter_internals |= id == OPTION_PLUMBING;
		options->view.hides.hides_user |= id == 'U';
		options->view.hides.hides_kernel |= id == 'K';
		options->view.hides.hides_idle |= id == OPTION_HIDE_IDLE;
		return NULL;
	}
}

static struct error *run(struct arguments *arguments, char **argv, int *status)
{
	struct top_options *options = &arguments->options;
	struct target *target = &options->recording.target;
	const struct option_group groups[] = {
		{ "View", specs, apply, arguments },
		target_options(target),
		sampling_options(&options->recording),
		filter_options(&options->filter),
		perf_top_defaults(),
		perf_top_refusals(),
		perf_viewing_refusals(),
		perf_sampling_refusals(),
		perf_event_refusals(),
	};
	struct command_line line = {
		.usage = "sonde top [OPTIONS] [--] [COMMAND...]",
		.summary = "Shows each CPU's load over the hottest functions, live. With no "
			   "target, the whole machine.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.starts_command = any_word_starts_command,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	target->command = line.command;
	target->whole_machine |= target_is_empty(target);
	options->is_plain |= !browse_is_possible();
	if (!arguments->has_chosen_order)
		options->view.sorts_by_children = options->recording.wants_call_graphs;
	/* The browser keeps these as its own, so that a key can undo them. */
	if (options->is_plain)
		options->filter.hides = options->view.hides;
	if (!options->view.order.count)
		TRY(sort_order_parse(&options->view.order, "dso,symbol"));
	return top_run(options, status);
}

struct error *command_top(char **argv, int *status)
{
	struct arguments arguments = {
		.options = { .delay = USUAL_DELAY,
			     .entries = USUAL_ENTRIES,
			     .view = { .is_live = true, .annotation.search.root = OWN_ROOT } }
	};
	struct error *error = run(&arguments, argv, status);

	record_options_deinit(&arguments.options.recording);
	filter_deinit(&arguments.options.filter);
	return error;
}
