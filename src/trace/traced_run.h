/* `sonde trace record`: runs a command in a session that only it and its descendants join. */
#pragma once

#include "trace/rules.h"

/* Takes over the configuration. */
MUST_CHECK struct error *run_traced(struct session_config *config, char **command, bool is_quiet,
				    int *status);
