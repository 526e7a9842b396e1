#include "kernel/event_names.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "kernel/tracefs.h"

#define RAW_DIGIT_LIMIT 16

static const struct {
	const char *name;
	uint32_t type;
	uint32_t config;
} plain_events[] = {
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS },
	{ "cgroup-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
};

static bool parse_plain(const char *name, struct event_choice *choice)
{
	for (size_t i = 0; i < COUNT_OF(plain_events); i++) {
		if (strcmp(name, plain_events[i].name) != 0)
			continue;
		choice->type = plain_events[i].type;
		choice->config = plain_events[i].config;
		return true;
	}
	return false;
}

static bool parse_cache(const char *name, struct event_choice *choice)
{
	/* In the order of the kernel's ids. */
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const outcomes[][2] = {
		{ "-loads", "-load-misses" },
		{ "-stores", "-store-misses" },
		{ "-prefetches", "-prefetch-misses" },
	};

	for (size_t cache = 0; cache < COUNT_OF(caches); cache++) {
		for (size_t i = 0;
		     text_starts_with(name, caches[cache]) && i < 2 * COUNT_OF(outcomes); i++) {
			if (strcmp(name + strlen(caches[cache]), outcomes[i / 2][i % 2]) != 0)
				continue;
			choice->type = PERF_TYPE_HW_CACHE;
			choice->config = cache | i / 2 << 8 | i % 2 << 16;
			return true;
		}
	}
	return false;
}

static bool parse_raw(const char *name, struct event_choice *choice)
{
	size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	if (!digits || digits > RAW_DIGIT_LIMIT || name[1 + digits])
		return false;
	choice->type = PERF_TYPE_RAW;
	choice->config = strtoull(name + 1, NULL, 16);
	return true;
}

static struct error *parse_modifiers(const char *letters, struct event_choice *choice)
{
	if (!letters)
		return NULL;
	if (!*letters || letters[strspn(letters, "uk")])
		return error_usage("unknown modifier in the event '%s'; use :u for user code or :k "
				   "for the kernel",
				   choice->name);
	choice->user_only = !strchr(letters, 'k');
	choice->kernel_only = !strchr(letters, 'u');
	return NULL;
}

struct error *event_choice_parse(const char *name, struct event_choice *choice)
{
	AUTO_FREE char *copy = string_copy(name);
	char *rest = copy;
	const char *first = strsep(&rest, ":");

	*choice = (struct event_choice){ .name = name };
	if (parse_plain(first, choice) || parse_cache(first, choice) || parse_raw(first, choice))
		return parse_modifiers(rest, choice);
	if (!rest)
		return error_usage(
			"unknown event '%s'; use cpu-clock, page-faults, context-switches, cycles "
			"or another of perf's names, or a tracepoint such as sched:sched_switch",
			name);
	choice->type = PERF_TYPE_TRACEPOINT;
	TRY(tracefs_event_id(first, strsep(&rest, ":"), &choice->config));
	return parse_modifiers(rest, choice);
}

bool event_is_clock(const struct event_choice *choice)
{
	return choice->type == PERF_TYPE_SOFTWARE && (choice->config == PERF_COUNT_SW_CPU_CLOCK ||
						      choice->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool event_is_hardware(const struct event_choice *choice)
{
	return choice->type != PERF_TYPE_SOFTWARE && choice->type != PERF_TYPE_TRACEPOINT;
}
