/* The HTTP client for Pyroscope's PusherService: concurrent libcurl requests, from one thread. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "watch/secret.h"

/* The most requests at once, and the most connections that are kept open. */
#define PUSH_MOST_REQUESTS 64

struct push_options {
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
	PUSH_ACCEPTED,
	PUSH_RETRY, /* a later attempt may work */
	PUSH_REJECTED,
};

struct push_result {
	enum push_outcome outcome;
	bool is_unconfirmed;  /* it is to be retried, but the server may have it */
	uint64_t retry_after; /* the server's Retry-After in nanoseconds, or 0 */
	char why[320];
};

struct push_client;

MUST_CHECK struct error *push_client_load_library(void);

/* Borrows the options. Call push_client_destroy() even after a failure. */
MUST_CHECK struct error *push_client_create(struct push_options *options,
					    struct push_client **client);
/* No request may be under way. */
void push_client_destroy(struct push_client *client);

/* Begins a request, which borrows the body's bytes until it has ended. `tag` must not be NULL. */
void push_client_post(struct push_client *client, const struct buffer *body, void *tag);
/* Waits for a request's socket, `until` or push_client_wake(), and then advances the requests. */
void push_client_wait(struct push_client *client, uint64_t until);
/* Any thread may call this. */
void push_client_wake(struct push_client *client);
/*
 * Each ends one request and returns its tag, or NULL if there is none. take() ends a request that
 * has finished, and abandon() ends any.
 */
void *push_client_take(struct push_client *client, struct push_result *result);
void *push_client_abandon(struct push_client *client, struct push_result *result);
