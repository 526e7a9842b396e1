/* Opens the socket that --listen names. */
#pragma once

#include "base/error.h"

struct listening_socket {
	int fd;
	char *name;   /* with the port that it got */
	bool is_unix; /* so only its owner can reach it, and the name is its path */
	int folder;   /* that holds a Unix socket */
};

/* `address` is PORT, :PORT, HOST:PORT, [HOST]:PORT, or a path. Beyond loopback it needs a token. */
MUST_CHECK struct error *listening_socket_init(struct listening_socket *listening,
					       const char *address, bool has_token);
/* Removes a Unix socket's file. */
void listening_socket_deinit(struct listening_socket *listening);

/* "localhost", or a loopback address with or without its brackets. */
bool host_is_loopback(const char *host);
