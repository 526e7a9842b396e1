/*
 * Reconstructs each thread's runs and waits from traced scheduler events such as sched_switch.
 *
 * Only an interval with both its ends in the trace is reported, except at the trace's own edges. A
 * trace of one command has no switch to its threads from others, and so yields little.
 */
#pragma once

#include "base/map.h"
#include "model/trace/trace_event.h"
#include "model/wait.h"

/* A thread's unbroken time on a CPU. */
struct cpu_run {
	uint64_t start;
	uint64_t length;
	thread_id thread;
	uint32_t cpu;
};

/* Set the first four members, and zero the rest. Either function may be NULL. */
struct schedule {
	struct profile *profile;
	void (*accept_run)(void *context, const struct cpu_run *run);
	void (*accept_wait)(void *context, const struct wait *wait);
	void *context;
	struct map cpus;
	struct map threads;
	uint64_t switches;
	uint64_t gaps; /* switches from a thread other than the one last switched to */
	uint64_t first_time;
};

void schedule_deinit(struct schedule *schedule);

/* Call it for every event of the trace, in order. */
void schedule_add(struct schedule *schedule, const struct trace_event *event);
void schedule_finish(struct schedule *schedule);
/* A sentence on what is missing, or NULL. The caller frees it. */
char *schedule_explain_gaps(const struct schedule *schedule);
