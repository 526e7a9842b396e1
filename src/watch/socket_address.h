/* Parses the address that --listen names, and opens its TCP or Unix socket. */
#pragma once

#include "base/error.h"

struct listening_socket {
	int fd;
	char *name;   /* the URL, with the port that was bound */
	bool is_unix; /* so only its owner can reach it, and `name` is its path */
	int folder;   /* the folder of a Unix socket */
};

/*
 * `address` is PORT, :PORT, HOST:PORT, [HOST]:PORT, or a path. An address beyond loopback needs a
 * token.
 */
MUST_CHECK struct error *listening_socket_init(struct listening_socket *listening,
					       const char *address, bool has_token);
/* Removes a Unix socket's file. */
void listening_socket_deinit(struct listening_socket *listening);

/* Whether the host is "localhost", or a loopback address with or without its brackets. */
bool host_is_loopback(const char *host);
