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

struct usage_readings {
	const struct target *target;
	unsigned kinds; /* a bit for each kind of trigger that needs one */
	level_vector levels[TRIGGER_FUNCTION];
	uint64_t read_at;
	cpu_usages cpu_totals;
	struct map process_times; /* plus 1; the values are numbers, not pointers */
	int pressure_file;
	uint64_t stalled;
};

/* Borrows the target. Call usage_readings_deinit() even after a failure. */
MUST_CHECK struct error *usage_readings_init(struct usage_readings *usage_readings,
					     const struct target *target, unsigned kinds);
void usage_readings_deinit(struct usage_readings *usage_readings);
/* Replaces the levels with those since the last call. */
void usage_readings_read(struct usage_readings *usage_readings, const struct ring *ring,
			 uint64_t now);

/* Set the name; all zeroes does for the rest. */
struct function_usage {
	const char *name;
	bool was_seen;
};

/* The share of each busy thread's samples that have the function anywhere in their stack. */
void function_usage_read(struct function_usage *gauge, const struct ring *ring, uint64_t since,
			 level_vector *levels);
