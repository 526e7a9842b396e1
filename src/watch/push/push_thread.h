/* A thread that sends what the spool chooses, and tells the user what goes wrong. */
#pragma once

#include "watch/push/push_queue.h"

struct courier;

/* Borrows the plan, whose secret is then the thread's. */
MUST_CHECK struct error *courier_create(struct push_plan *plan, struct courier **courier);
/* Tries for a few seconds to send what is left, and says what was dropped. */
void courier_destroy(struct courier *courier);

/* Takes over the body. */
void courier_send(struct courier *courier, const char *series, struct parcel parcel);
struct push_counts courier_counts(struct courier *courier);
