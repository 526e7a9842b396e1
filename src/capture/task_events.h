/* Opens the per-task perf events of an event_set, which the tasks' children inherit. */
#pragma once

#include "capture/event_set.h"

/* For the held command. */
MUST_CHECK struct error *task_events_open_on_child(struct event_set *set);
/* For each running thread of `target`. Appends the processes that have any to `covered`. */
MUST_CHECK struct error *task_events_open(struct event_set *set, const struct target *target,
					  id_vector *covered);
