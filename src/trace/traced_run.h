/* Runs one command in a session of its own, which only it and its descendants join. */
#pragma once

#include "trace/rules.h"

/* It takes over the configuration. */
MUST_CHECK struct error *run_traced(struct session_config *config, char **command, bool is_quiet,
				    int *status);
