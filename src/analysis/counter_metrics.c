#include "analysis/counter_metrics.h"

#include <string.h>

/* Rules of thumb for current x86 cores. */
#define STALLED_IPC 1.0
#define BUSY_IPC 2.0
/* Misses per thousand instructions. */
#define MANY_CACHE_MISSES 2.0
#define MANY_BRANCH_MISSES 10.0

static const struct {
	const char *part;
	const char *whole;
	double factor;
	const char *unit;
} ratios[] = {
	{ "instructions", "cycles", 1, "insn per cycle" },
	{ "branch-misses", "branches", 100, "% of all branches" },
	{ "cache-misses", "cache-references", 100, "% of all cache refs" },
	{ "L1-dcache-load-misses", "L1-dcache-loads", 100, "% of all L1-dcache accesses" },
	{ "L1-icache-load-misses", "L1-icache-loads", 100, "% of all L1-icache accesses" },
	{ "LLC-load-misses", "LLC-loads", 100, "% of all LL-cache accesses" },
	{ "dTLB-load-misses", "dTLB-loads", 100, "% of all dTLB cache accesses" },
	{ "iTLB-load-misses", "iTLB-loads", 100, "% of all iTLB cache accesses" },
	{ "stalled-cycles-frontend", "cycles", 100, "% frontend cycles idle" },
	{ "stalled-cycles-backend", "cycles", 100, "% backend cycles idle" },
};

/* The parts of an event's name, such as "cycles:u" or "cpu_core/cycles/u". */
struct event_name {
	size_t pmu_length; /* with its slash; 0 if there is none */
	size_t length;
	const char *modifiers;
};

static struct event_name parts_of(const struct count *count)
{
	const char *slash = strchr(count->event, '/');
	const char *name = slash ? slash + 1 : count->event;
	size_t length = strcspn(name, slash ? "/" : ":");

	return (struct event_name){ (size_t)(name - count->event), length, name + length };
}

static bool is_named(const struct count *count, const char *name)
{
	struct event_name parts = parts_of(count);

	return parts.length == strlen(name) &&
	       !strncasecmp(count->event + parts.pmu_length, name, parts.length);
}

static bool have_same_scope(const struct count *a, const struct count *b)
{
	struct event_name first = parts_of(a);
	struct event_name second = parts_of(b);

	return first.pmu_length == second.pmu_length &&
	       !strncmp(a->event, b->event, first.pmu_length) &&
	       !strcmp(first.modifiers, second.modifiers);
}

static bool is_event(const struct count *count, const char *name)
{
	return is_named(count, name) ||
	       (!strcmp(name, "cycles") && is_named(count, "cpu-cycles")) ||
	       (!strcmp(name, "branches") && is_named(count, "branch-instructions")) ||
	       (!strcmp(name, "task-clock") && is_named(count, "cpu-clock"));
}

/*
 * The count of another event on the same CPU, or 0. Unless that event is the clock, it must have
 * the same PMU and modifiers.
 */
static double beside(const count_vector *counts, const struct count *count, const char *name)
{
	vector_each(other, counts) {
		if (other->cpu == count->cpu && is_event(other, name) &&
		    (is_event(other, "task-clock") || have_same_scope(other, count)))
			return other->values.mean;
	}
	return 0;
}

static struct counter_metric rate(double per_second)
{
	static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };
	size_t index = 0;

	for (; per_second >= 1000 && index + 1 < COUNT_OF(units); index++)
		per_second /= 1000;
	return (struct counter_metric){ per_second, units[index], 3 };
}

struct counter_metric counter_metric_of(const count_vector *counts, const struct count *count,
					double elapsed_seconds)
{
	double cpu_seconds = beside(counts, count, "task-clock") / 1000;
	double value = count->values.mean;

	if (!count->values.count)
		return (struct counter_metric){ 0 };
	if (is_event(count, "task-clock"))
		return (struct counter_metric){ elapsed_seconds > 0 ? value / 1000 / elapsed_seconds
								    : 0,
						"CPUs utilized", 3 };
	for (size_t i = 0; i < COUNT_OF(ratios); i++) {
		double whole = is_event(count, ratios[i].part)
				       ? beside(counts, count, ratios[i].whole)
				       : 0;

		if (whole > 0)
			return (struct counter_metric){ ratios[i].factor * value / whole,
							ratios[i].unit, 2 };
	}
	if (cpu_seconds <= 0 || *count->unit)
		return (struct counter_metric){ 0 };
	/* One kind of core has only a part of the clock's time, so its cycles give no frequency. */
	return is_event(count, "cycles") && !parts_of(count).pmu_length
		       ? (struct counter_metric){ value / cpu_seconds / 1e9, "GHz", 3 }
		       : rate(value / cpu_seconds);
}

static char *suggest(const count_vector *counts, const struct count *instructions)
{
	double thousands = instructions->values.mean / 1000;
	double ipc = instructions->values.mean / beside(counts, instructions, "cycles");
	double cache_misses = MAX(beside(counts, instructions, "LLC-load-misses"),
				  beside(counts, instructions, "cache-misses")) /
			      thousands;
	double branch_misses = beside(counts, instructions, "branch-misses") / thousands;

	if (ipc < STALLED_IPC && cache_misses >= MANY_CACHE_MISSES)
		return string_format(
			"IPC %.2f with %.1f last-level cache misses in 1,000 instructions points "
			"to memory: look at data layout and locality.",
			ipc, cache_misses);
	if (ipc < BUSY_IPC && branch_misses >= MANY_BRANCH_MISSES)
		return string_format("IPC %.2f with %.1f branch misses in 1,000 instructions "
				     "points to branches that cannot be predicted.",
				     ipc, branch_misses);
	if (ipc < STALLED_IPC && cache_misses > 0)
		return string_format("IPC %.2f with few cache misses points to chains of dependent "
				     "or slow instructions, or to contended locks.",
				     ipc);
	if (ipc < STALLED_IPC)
		return string_format("IPC %.2f means that the CPU mostly waits; add -d to see "
				     "whether it waits for memory.",
				     ipc);
	return string_format("IPC %.2f means that the CPU mostly executes: to be faster, the "
			     "program must do less. `sonde flame` shows what it does.",
			     ipc);
}

/* On a hybrid CPU, the suggestion is about the kind of core that took the most cycles. */
char *counter_metrics_suggest(const count_vector *counts)
{
	const struct count *chosen = NULL;
	double most_cycles = 0;

	vector_each(count, counts) {
		bool has_instructions =
			count->cpu < 0 && is_event(count, "instructions") && count->values.mean > 0;

		if (has_instructions && beside(counts, count, "cycles") > most_cycles) {
			chosen = count;
			most_cycles = beside(counts, count, "cycles");
		}
	}
	return chosen ? suggest(counts, chosen) : NULL;
}
