/* One request at a time to Pyroscope's PusherService, through libcurl. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "live/watch/secret.h"

struct push_plan {
	const char *url; /* NULL for no pushing */
	const char *user;
	struct secret secret; /* the user's password, or else a bearer token */
	const char *tenant;
	const char *certificates;
	const char *service; /* for every process, or NULL */
	text_vector labels;  /* each NAME=VALUE */
	uint64_t interval;
	uint64_t spool_size;
};

enum push_outcome {
	PUSH_TAKEN,
	PUSH_PUT_OFF, /* it may work later */
	PUSH_REJECTED,
};

struct push_result {
	enum push_outcome outcome;
	uint64_t retry_after; /* as the server asked, or 0 */
	char why[320];
};

struct push_client;

MUST_CHECK struct error *push_client_load_library(void);

/* Borrows the plan. A request gives up once *deadline has passed. Call push_client_destroy() even
 * after a failure. */
MUST_CHECK struct error *push_client_create(struct push_plan *plan,
					    const _Atomic uint64_t *deadline,
					    struct push_client **client);
void push_client_destroy(struct push_client *client);

struct push_result push_client_post(struct push_client *client, const struct buffer *body);
