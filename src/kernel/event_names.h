/* Events as people name them: cpu-clock, cycles:u, LLC-load-misses, r01c2, sched:sched_switch. */
#pragma once

#include "base/error.h"

struct event_choice {
	const char *name; /* as it was given */
	uint32_t type;	  /* PERF_TYPE_* */
	uint64_t config;
	bool user_only;
	bool kernel_only;
};

/* Borrows `name`. */
MUST_CHECK struct error *event_choice_parse(const char *name, struct event_choice *choice);
/* Whether its period is nanoseconds of CPU time. */
bool event_is_clock(const struct event_choice *choice);
/* Whether it comes from the CPU's counters, and so fires in an NMI. */
bool event_is_hardware(const struct event_choice *choice);
