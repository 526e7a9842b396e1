/*
 * Builds the stack that is shown for a row of wall time: the wait's own, then a pseudo-frame for
 * its reason, then the waker's stack.
 */
#pragma once

#include "analysis/off_cpu/wall_time.h"

#define RUN_QUEUE_NAME "[run queue]"
#define WAKER_DIVIDER "--"

/* `is_runnable` asks for the stack of the row's time on a run queue. */
stack_id wall_time_stack_build(const struct wall_time *wall_time, const struct wall_time_row *row,
			       bool is_runnable);
