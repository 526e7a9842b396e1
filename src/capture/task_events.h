/* The events of a set that belong to tasks, whose children inherit them. */
#pragma once

#include "capture/event_set.h"

/* For the held command. */
MUST_CHECK struct error *task_events_open_on_child(struct event_set *set);
/* For each running thread of `target`. Appends the processes that have any to `covered`. */
MUST_CHECK struct error *task_events_open(struct event_set *set, const struct target *target,
					  id_vector *covered);
