/* The HTTP server that profiles and metrics are scraped from. The ring's own thread drives it. */
#pragma once

#include "watch/ring.h"
#include "watch/secret.h"

struct listen_plan {
	const char *address; /* NULL for no server */
	struct secret token;
};

struct http_server;

MUST_CHECK struct error *http_server_load_library(void);

/* Borrows the plan and the ring. Call http_server_destroy() even after a failure. */
MUST_CHECK struct error *http_server_create(struct listen_plan *plan, struct ring *ring,
					    void (*write_metrics)(void *context,
								  struct buffer *out),
					    void *context, struct http_server **http_server);
void http_server_destroy(struct http_server *http_server);

/* Readable when a step has something to do. */
int http_server_fd(const struct http_server *http_server);
/* These two take NULL. A step never blocks; take one at least ten times a second. */
void http_server_step(struct http_server *http_server, uint64_t now);
uint64_t http_server_needs_from(const struct http_server *http_server);
