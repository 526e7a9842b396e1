/*
 * What triggers go by. Usage comes from the kernel's own accounts, because a second holds too few
 * samples to judge by. Samples only say which processes are worth asking about.
 */
#pragma once

#include "base/map.h"
#include "model/cpu_usage.h"
#include "watch/triggers.h"

/* One core, process or thread, from some time until now. */
struct level {
	uint32_t id;
	const char *name; /* of a thread; valid until the capture goes on */
	uint64_t since;
	double percent;
};

typedef VECTOR(struct level) level_vector;

struct gauges {
	const struct target *target;
	unsigned kinds; /* a bit for each kind of trigger that needs one */
	level_vector levels[TRIGGER_FUNCTION];
	uint64_t read_at;
	cpu_usages cpu_totals;
	struct map process_times; /* plus 1; the values are numbers, not pointers */
	int pressure_file;
	uint64_t stalled;
};

/* Borrows the target. Call gauges_deinit() even after a failure. */
MUST_CHECK struct error *gauges_init(struct gauges *gauges, const struct target *target,
				     unsigned kinds);
void gauges_deinit(struct gauges *gauges);
/* Replaces the levels with those since the last call. */
void gauges_read(struct gauges *gauges, const struct ring *ring, uint64_t now);

/* Set the name; all zeroes does for the rest. */
struct function_gauge {
	const char *name;
	bool was_seen;
};

/* The share of each busy thread's samples that have the function anywhere in their stack. */
void function_gauge_read(struct function_gauge *gauge, const struct ring *ring, uint64_t since,
			 level_vector *levels);
