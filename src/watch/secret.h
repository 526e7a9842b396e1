/*
 * Reads a token or a password from a file or an environment variable. It never comes from the
 * command line, which every user can read.
 */
#pragma once

#include "base/error.h"

/* A zeroed one has no secret. */
struct secret {
	const char *path;
	char *value; /* NULL if there is none */
	bool is_stale;
};

/*
 * Reads the file if `path` is set, and else the variable. Unsets the variable, so that no child
 * inherits it.
 */
MUST_CHECK struct error *secret_load(struct secret *secret, const char *variable);
/* Reads the file again. If that fails it says so once, keeps the value, and returns false. */
bool secret_refresh(struct secret *secret);
void secret_deinit(struct secret *secret);

/* Compares in a time that does not tell how much of `text` is right. */
bool secret_matches(const struct secret *secret, const char *text);
