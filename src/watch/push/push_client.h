/* Requests to Pyroscope's PusherService, several at once, through libcurl. One thread drives it. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "watch/secret.h"

/* At once. As many connections are kept open. */
#define PUSH_MOST_REQUESTS 64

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
	bool is_unconfirmed;  /* it was put off, but the server may have it */
	uint64_t retry_after; /* as the server asked, or 0 */
	char why[320];
};

struct push_client;

MUST_CHECK struct error *push_client_load_library(void);

/* Borrows the plan. Call push_client_destroy() even after a failure. */
MUST_CHECK struct error *push_client_create(struct push_plan *plan, struct push_client **client);
/* No request may be under way. */
void push_client_destroy(struct push_client *client);

/* Begins a request. It borrows the body's bytes until it has ended. `tag` must not be NULL. */
void push_client_post(struct push_client *client, const struct buffer *body, void *tag);
/* Carries the requests on, and waits until one needs more, or `until`, or a wake-up. */
void push_client_wait(struct push_client *client, uint64_t until);
/* Any thread may call this. */
void push_client_wake(struct push_client *client);
/* These two end one request and give its tag, or NULL if there is none: one that has its result,
 * or any. */
void *push_client_take(struct push_client *client, struct push_result *result);
void *push_client_abandon(struct push_client *client, struct push_result *result);
