/*
 * The HTTP server of --listen, which serves pprof profiles and Prometheus metrics. It has no
 * thread: the watcher's main loop drives it.
 */
#pragma once

#include "watch/flight_recorder.h"
#include "watch/secret.h"

struct listen_options {
	const char *address; /* NULL for no server */
	struct secret token;
};

struct http_server;

MUST_CHECK struct error *http_server_load_library(void);

/* Borrows the options and the recorder. Call http_server_destroy() even after a failure. */
MUST_CHECK struct error *
http_server_create(struct listen_options *options, struct flight_recorder *recorder,
		   void (*write_metrics)(void *context, struct buffer *out), void *context,
		   struct http_server **server);
void http_server_destroy(struct http_server *server);

/* A descriptor that is readable when http_server_step() has something to do. */
int http_server_fd(const struct http_server *server);
/*
 * These two accept a NULL server. A step never blocks; call it at least ten times a second.
 * needs_from() gives the time of the oldest sample that a request still needs.
 */
void http_server_step(struct http_server *server, uint64_t now);
uint64_t http_server_needs_from(const struct http_server *server);
