/*
 * --push: cuts the flight recorder's samples into pprof profiles for Pyroscope, one for each
 * service and interval, and queues them.
 */
#pragma once

#include "watch/flight_recorder.h"
#include "watch/push/push_thread.h"

struct push_intervals;

/* Borrows the options and the recorder. Call push_intervals_destroy() even after a failure. */
MUST_CHECK struct error *push_intervals_create(struct push_options *options,
					       struct flight_recorder *recorder,
					       struct push_intervals **intervals);
/* First pushes what is left. */
void push_intervals_destroy(struct push_intervals *intervals);

/*
 * These two accept NULL. Call a step about once a second. needs_from() gives the time of
 * the oldest sample that is still to be pushed.
 */
void push_intervals_step(struct push_intervals *intervals, uint64_t now);
uint64_t push_intervals_needs_from(const struct push_intervals *intervals);
struct push_counts push_intervals_counts(struct push_intervals *intervals);
