/* Finds the LD_PRELOAD helpers, which trace a program that has no tracepoints of its own. */
#pragma once

#include "base/error.h"

#define PRELOAD_HELPER_NAMES "libc, pthread, functions, functions-fast or dl"

struct preload_helper {
	const char *name;
	const char *events; /* the pattern that enables them */
	bool has_addresses; /* its fields have code addresses, so it needs no ip context */
};

/* NULL if there is none of that name. */
const struct preload_helper *preload_helper_find(const char *name);
/* Adds the helper to LD_PRELOAD, for the command to inherit. */
MUST_CHECK struct error *preload_helper_use(const struct preload_helper *helper);
/* Free `path` even after a failure. */
MUST_CHECK struct error *preload_helper_locate(const struct preload_helper *helper, char **path);
