/* Counts perf events for each thread of a target, for `sonde stat --per-thread`. */
#pragma once

#include "capture/counters/counters.h"

struct thread_counters;

/* As counters_create(), for a target that is no set of CPUs. */
MUST_CHECK struct error *thread_counters_create(const struct target *target, int child,
						bool awaits_exec, const event_choices *events,
						struct thread_counters **counters);
void thread_counters_destroy(struct thread_counters *counters);

void thread_counters_start(struct thread_counters *counters);
/* Takes in new threads, and new names. Call it again at *next_check. */
MUST_CHECK struct error *thread_counters_follow_target(struct thread_counters *counters,
						       uint64_t *next_check);
struct counter_gaps thread_counters_gaps(const struct thread_counters *counters);

/* What was counted since the last call. The result lasts until the next. */
const thread_count_vector *thread_counters_read(struct thread_counters *counters);
