/* A tracing session that lasts no longer than this process. */
#pragma once

#include "trace/sessions.h"

/*
 * Names it. The caller frees the name. One for a command is joined only by processes that are
 * started from here on.
 */
char *own_session_prepare(struct session_config *config, const char *prefix, bool is_for_command);
/* It takes over the configuration. */
MUST_CHECK struct error *own_session_start(struct session_config *config);
MUST_CHECK struct error *own_session_end(const char *name, struct drainer_reply *counts);
