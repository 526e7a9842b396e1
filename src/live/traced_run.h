/* Runs one command in a session of its own, which only it and its descendants join. */
#pragma once

#include "session/rules.h"

struct preload_helper {
	const char *name;
	const char *events; /* a pattern */
	bool has_addresses; /* of code, in its fields, so it needs no ip context */
};

/* NULL if there is none of that name. */
const struct preload_helper *preload_helper_find(const char *name);
/* Puts it into the environment that the command will get. */
MUST_CHECK struct error *preload_helper_use(const struct preload_helper *helper);

/* It takes over the configuration. */
MUST_CHECK struct error *run_traced(struct session_config *config, char **command, bool is_quiet,
				    int *status);
