/*
 * Counts perf events on a whole target, for `sonde stat`, and follows CPU hotplug and a user's new
 * processes.
 */
#pragma once

#include "capture/counters/count_rows.h"
#include "capture/target/target.h"

struct counters;

/* What the counts lack, or may lack. */
struct counter_gaps {
	bool lacks_kernel;
	bool lacks_new_threads;
	size_t refused_processes; /* that only came with a parent or a user */
	bool lacks_files;	  /* for a user's new processes */
	bool saw_hotplug;
	bool saw_new_process; /* a user's process that may not have inherited counters */
};

/*
 * Borrows both. `child` is the held command, if that is the target, or else 0. With `awaits_exec`
 * that command starts its own counters when it calls exec.
 */
MUST_CHECK struct error *counters_create(const struct target *target, int child, bool awaits_exec,
					 const event_choices *events, struct counters **counters);
void counters_destroy(struct counters *counters);

void counters_start(struct counters *counters);
/* Takes in CPUs that have come online, or a user's new processes. Call it again at *next_check. */
MUST_CHECK struct error *counters_follow_target(struct counters *counters, uint64_t *next_check);
struct counter_gaps counters_gaps(const struct counters *counters);

/* Adds what was counted since the last call to `rows`, as one more run. */
void counters_read(struct counters *counters, bool by_cpu, struct count_rows *rows);
