/* Cuts the ring into profiles for Pyroscope, one for each service and interval, within its limits.
 */
#pragma once

#include "watch/push/push_thread.h"
#include "watch/ring.h"

struct pusher;

/* Borrows both. Call pusher_destroy() even after a failure. */
MUST_CHECK struct error *pusher_create(struct push_plan *plan, struct ring *ring,
				       struct pusher **pusher);
/* First pushes what is left. */
void pusher_destroy(struct pusher *pusher);

/* These two take NULL. Take a step about once a second. */
void pusher_step(struct pusher *pusher, uint64_t now);
uint64_t pusher_needs_from(const struct pusher *pusher);
struct push_counts pusher_counts(struct pusher *pusher);
