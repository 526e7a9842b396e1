#include "live/top.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parse.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/record_options.h"
#include "live/browse.h"

#define USUAL_DELAY (2 * SECOND)
#define SHORTEST_DELAY (100 * MILLISECOND)
#define USUAL_ENTRIES 20

enum {
	OPTION_STDIO = LONG_ONLY,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_HIDE_IDLE,
	OPTION_PLUMBING,
};

static const struct option_spec specs[] = {
	{ OPTION_STDIO, "stdio", NULL, "print text again and again; the default without a terminal",
	  NULL },
	{ 'd', "delay", "SECONDS", "the time between refreshes; 2 by default", NULL },
	{ 'E', "entries", "N", "how many functions the text shows; 20 by default", NULL },
	{ 's', "sort", "KEY,...", SORT_KEY_NAMES, NULL },
	{ OPTION_CHILDREN, "children", NULL, "order by the time in all that a function calls",
	  NULL },
	{ OPTION_NO_CHILDREN, "no-children", NULL, NULL, NULL },
	{ 'U', "hide_user_symbols", NULL, "hide user code", NULL },
	{ 'K', "hide_kernel_symbols", NULL, "hide the kernel", NULL },
	{ OPTION_HIDE_IDLE, "hide-idle", NULL, "leave out the samples of idle CPUs", NULL },
	{ OPTION_PLUMBING, "plumbing", NULL, "show the Python interpreter's own functions too",
	  NULL },
	{ 'k', "vmlinux", "FILE", "the running kernel's image, for annotating", NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct top_plan *plan = context;

	switch (id) {
	case 'd':
		return parse_duration(value, &plan->delay) && plan->delay >= SHORTEST_DELAY
			       ? NULL
			       : option_wrong("--delay", value, "0.1 seconds or more");
	case 'E':
		return parse_unsigned(value, &plan->entries) && plan->entries
			       ? NULL
			       : option_wrong("--entries", value, "a number, such as 20");
	case 's':
		return sort_order_parse(&plan->view.order, value);
	case 'k':
		plan->view.annotation.vmlinux = value;
		return NULL;
	default:
		plan->is_plain |= id == OPTION_STDIO;
		plan->shows_plumbing |= id == OPTION_PLUMBING;
		plan->view.sorts_by_children |= id == OPTION_CHILDREN;
		plan->view.hides.hides_user |= id == 'U';
		plan->view.hides.hides_kernel |= id == 'K';
		plan->view.hides.hides_idle |= id == OPTION_HIDE_IDLE;
		return NULL;
	}
}

static struct error *run(struct top_plan *plan, char **argv, int *status)
{
	struct target *target = &plan->recording.target;
	const struct option_group groups[] = {
		{ "View", specs, apply, plan },
		target_options(target),
		sampling_options(&plan->recording),
		filter_options(&plan->filter),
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
	plan->is_plain |= !browse_is_possible();
	/* The browser keeps these as its own, so that a key can undo them. */
	if (plan->is_plain)
		plan->filter.hides = plan->view.hides;
	if (!plan->view.order.count)
		TRY(sort_order_parse(&plan->view.order, "dso,symbol"));
	return top_run(plan, status);
}

struct error *command_top(char **argv, int *status)
{
	struct top_plan plan = { .delay = USUAL_DELAY,
				 .entries = USUAL_ENTRIES,
				 .view = { .is_live = true, .annotation.search.root = OWN_ROOT } };
	struct error *error = run(&plan, argv, status);

	recording_plan_deinit(&plan.recording);
	filter_deinit(&plan.filter);
	return error;
}
