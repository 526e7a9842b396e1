/* A transient session: one that lasts no longer than the Sonde process that started it. */
#pragma once

#include "trace/sessions.h"

/*
 * Names the session; the caller frees the name. A session for a command gets a tag, so that only
 * the processes which Sonde starts from here on join it.
 */
char *transient_session_prepare(struct session_config *config, const char *prefix,
				bool is_for_command);
/* Takes over the configuration. */
MUST_CHECK struct error *transient_session_start(struct session_config *config);
MUST_CHECK struct error *transient_session_end(const char *name, struct drainer_reply *counts);
