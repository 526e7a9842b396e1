/* The options that show a profile's waits: --off-cpu, --wall and their filters. */
#include "base/parse.h"
#include "cli/input_options.h"

#define REASON_NAMES                                                                               \
	"sleep, lock, disk, network, pipe, page-fault, preempted, poll, child, stopped, other, "   \
	"unknown"

enum {
	OPTION_OFF_CPU = LONG_ONLY,
	OPTION_WALL,
	OPTION_WAKERS,
	OPTION_LEAST_WAIT,
	OPTION_STATE,
	OPTION_REASON,
	OPTION_HIDE_IDLE,
};

static const struct option_spec specs[] = {
	{ OPTION_OFF_CPU, "off-cpu", NULL, "show waits alone, in microseconds", NULL },
	{ OPTION_WALL, "wall", NULL, "show running and waiting together, in microseconds", NULL },
	{ OPTION_WAKERS, "wakers", NULL, "put the stack that ended each wait on top of it", NULL },
	{ OPTION_LEAST_WAIT, "min-wait", "TIME",
	  "only waits of at least this long, such as 500us or 10ms", NULL },
	{ OPTION_STATE, "state", "LETTER,...", "only time in these states of ps: S, D, R, T, I",
	  NULL },
	{ OPTION_REASON, "reason", "REASON,...", REASON_NAMES, NULL },
	{ OPTION_HIDE_IDLE, "hide-idle", NULL, "leave out threads that only waited for work",
	  NULL },
	{ 0 },
};

static int find_reason(char *name)
{
	for (char *next = name; (next = strpbrk(next, "-_"));)
		*next = ' ';
	for (int reason = 0; reason < REASON_COUNT; reason++) {
		if (!strcmp(name, wait_reason_name(reason)))
			return reason;
	}
	return -1;
}

static int find_state(char *letter)
{
	return strlen(letter) == 1 && strchr(WAIT_STATES, *letter)
		       ? (int)strcspn(WAIT_STATES, letter)
		       : -1;
}

static bool add_to_set(const char *list, int (*find)(char *), uint32_t *set)
{
	AUTO_FREE char *copy = string_copy(list);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		int member = find(word + strspn(word, " "));

		if (member < 0)
			return false;
		*set |= 1U << member;
	}
	return true;
}

/* A bare number would be seconds here, and microseconds to those who come from bcc. */
static bool parse_least_wait(const char *value, uint64_t *nanoseconds)
{
	double number;

	return parse_duration(value, nanoseconds) &&
	       (!*nanoseconds || !parse_decimal(value, &number));
}

static struct error *apply(void *context, int id, const char *value)
{
	struct wall_time_options *options = context;

	/* Any of these options asks for waits, and --wall adds to them. */
	options->view = MAX(options->view, id == OPTION_WALL ? VIEW_WALL : VIEW_OFF_CPU);
	options->shows_wakers |= id == OPTION_WAKERS;
	options->hides_idle |= id == OPTION_HIDE_IDLE;
	if (id == OPTION_LEAST_WAIT && !parse_least_wait(value, &options->least_length))
		return option_wrong("--min-wait", value,
				    "a time with its unit, such as 500us, 10ms or 1s");
	if (id == OPTION_STATE && !add_to_set(value, find_state, &options->states))
		return option_wrong(
			"--state", value,
			"S (asleep), D (uninterruptible), R (runnable), T (stopped) or I (idle)");
	if (id == OPTION_REASON && !add_to_set(value, find_reason, &options->reasons))
		return option_wrong("--reason", value, "some of " REASON_NAMES);
	return NULL;
}

struct option_group wait_options(struct wall_time_options *options)
{
	return (struct option_group){ "Waits (recorded with --off-cpu)", specs, apply, options };
}
