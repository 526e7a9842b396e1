/* A token or a password. It never comes from the command line, which every user can read. */
#pragma once

#include "base/error.h"

/* All zeroes has none. */
struct secret {
	const char *path;
	char *value; /* NULL if there is none */
	bool is_stale;
};

/* From the file if there is a path, or else from the variable, which is removed so that no child
 * has it. */
MUST_CHECK struct error *secret_load(struct secret *secret, const char *variable);
/* Reads the file again. If that fails it says so once, keeps the value, and returns false. */
bool secret_refresh(struct secret *secret);
void secret_deinit(struct secret *secret);

/* In a time that does not tell how much of `text` is right. */
bool secret_matches(const struct secret *secret, const char *text);
