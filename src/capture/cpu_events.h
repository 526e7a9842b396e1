/* Opens the per-CPU perf events of an event_set: those bound to a CPU and to no task. */
#pragma once

#include "capture/event_set.h"

/* Opens and closes a CPU's events until they are those that the set should have there now. */
MUST_CHECK struct error *cpu_events_update(struct event_set *set, struct cpu_slot *slot);
/* Replaces the tracking events with those for the set's present cgroup. */
MUST_CHECK struct error *cpu_events_retrack(struct event_set *set);
