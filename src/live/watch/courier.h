/* A thread that sends pushes in order, and keeps them in a bounded spool while the server will not
 * take them. */
#pragma once

#include "live/watch/push_client.h"

struct parcel {
	struct buffer body;
	uint64_t time; /* of its profile */
	size_t samples;
	size_t unpacked_size;
	unsigned failures;
};

enum drop_reason {
	DROP_SPOOL_FULL,
	DROP_TOO_OLD,
	DROP_REJECTED,
	DROP_REASON_COUNT,
};

struct push_counts {
	uint64_t sent;
	uint64_t sent_samples;
	uint64_t retries;
	uint64_t spooled_bytes;
	uint64_t dropped_samples[DROP_REASON_COUNT];
};

struct courier;

/* Borrows the plan, whose secret is then the thread's. */
MUST_CHECK struct error *courier_create(struct push_plan *plan, struct courier **courier);
/* Tries for a few seconds to send what is left, and says what was dropped. */
void courier_destroy(struct courier *courier);

/* Takes over the body. */
void courier_send(struct courier *courier, struct parcel parcel);
struct push_counts courier_counts(struct courier *courier);
