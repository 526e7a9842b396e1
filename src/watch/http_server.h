/* The HTTP server that profiles and metrics are scraped from. The ring's own thread drives it. */
#pragma once

#include "watch/ring.h"
#include "watch/secret.h"

struct listen_plan {
	const char *address; /* NULL for no server */
	struct secret token;
};

struct listener;

MUST_CHECK struct error *listener_load_library(void);

/* Borrows the plan and the ring. Call listener_destroy() even after a failure. */
MUST_CHECK struct error *listener_create(struct listen_plan *plan, struct ring *ring,
					 void (*write_metrics)(void *context, struct buffer *out),
					 void *context, struct listener **listener);
void listener_destroy(struct listener *listener);

/* Readable when a step has something to do. */
int listener_fd(const struct listener *listener);
/* These two take NULL. A step never blocks; take one at least ten times a second. */
void listener_step(struct listener *listener, uint64_t now);
uint64_t listener_needs_from(const struct listener *listener);
