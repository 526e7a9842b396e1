/*
 * CPU usage readings for the triggers.
 *
 * They come from the kernel's own accounting, because a second holds too few samples to judge by.
 * Samples only say which processes are worth reading, and what share a function has.
 */
#pragma once

#include "base/map.h"
#include "model/cpu_usage.h"
#include "watch/triggers.h"

/* The CPU usage of one core, process or thread, from `since` until now. */
struct usage_reading {
	uint32_t id;
	const char *name; /* of a thread; valid until the capture's next step */
	uint64_t since;
	double percent;
};

typedef VECTOR(struct usage_reading) usage_reading_vector;

struct usage_readings {
	const struct target *target;
	unsigned kinds; /* a bit for each trigger_kind that needs readings */
	usage_reading_vector readings[TRIGGER_FUNCTION];
	uint64_t read_at;
	cpu_usages cpu_totals;
	struct map process_times; /* by pid, the CPU time plus 1; numbers, not pointers */
	int pressure_file;
	uint64_t stalled;
};

/* Borrows the target. Call usage_readings_deinit() even after a failure. */
MUST_CHECK struct error *usage_readings_init(struct usage_readings *usage,
					     const struct target *target, unsigned kinds);
void usage_readings_deinit(struct usage_readings *usage);
/* Replaces the readings with those for the time since the last call. */
void usage_readings_read(struct usage_readings *usage, const struct flight_recorder *recorder,
			 uint64_t now);

/* To initialize one, set the name and zero the rest. */
struct function_usage {
	const char *name;
	bool was_seen;
};

/* Appends, for each busy thread, the share of its samples that have the function in their stack. */
void function_usage_read(struct function_usage *function, const struct flight_recorder *recorder,
			 uint64_t since, usage_reading_vector *readings);
