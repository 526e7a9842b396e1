/* Counts events on a target. */
#pragma once

#include "capture/target.h"
#include "kernel/event_names.h"
#include "model/counts.h"

struct counters;

/* Borrows both. `child` is the held command, if that is the target, or else 0. */
MUST_CHECK struct error *counters_create(const struct target *target, int child,
					 const event_choices *events, struct counters **counters);
void counters_destroy(struct counters *counters);

/* A launched command starts its own counters when it calls exec. */
void counters_start(const struct counters *counters);
/* Whether the kernel's part had to be left out of some event. */
bool counters_lack_kernel(const struct counters *counters);

/*
 * Adds what was counted since the last call to `counts`, as one more run. If `counts` is empty, it
 * first gets a count for each event, or for each event and CPU. Their names go in `arena`.
 */
void counters_read(struct counters *counters, bool by_cpu, struct arena *arena,
		   count_vector *counts);
