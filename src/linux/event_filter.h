/* Filters on a tracepoint's fields, which the kernel applies before it counts or samples a hit. */
#pragma once

#include "linux/event_names.h"

/*
 * As perf's --filter: it is for the events of the last list, and a second one narrows the first.
 * The kernel judges it at once, if this user may ask. Text goes in `arena`.
 */
MUST_CHECK struct error *event_filter_add(const char *filter, struct arena *arena,
					  event_choices *choices);
/* Gives an open event its filter, if it has one. Returns 0, or -1 with errno set. */
int event_filter_set(const struct event_choice *choice, int fd);
