/*
 * --push: cuts the flight recorder's samples into pprof profiles for Pyroscope, one for each
 * service and interval, and queues them.
 */
#pragma once

#include "watch/flight_recorder.h"
#include "watch/push/push_thread.h"

struct pusher;

/* Borrows the options and the recorder. Call pusher_destroy() even after a failure. */
MUST_CHECK struct error *pusher_create(struct push_options *options,
				       struct flight_recorder *recorder, struct pusher **pusher);
/* First pushes what is left. */
void pusher_destroy(struct pusher *pusher);

/*
 * These two accept a NULL pusher. Call a step about once a second. needs_from() gives the time of
 * the oldest sample that is still to be pushed.
 */
void pusher_step(struct pusher *pusher, uint64_t now);
uint64_t pusher_needs_from(const struct pusher *pusher);
struct push_counts pusher_counts(struct pusher *pusher);
