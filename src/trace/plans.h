/* Builds the rule table from the sessions, and writes it to the control files that programs map. */
#pragma once

#include "base/vector.h"
#include "trace/config.h"

/* Adds a session's channels and event rules to a table that starts zeroed. */
MUST_CHECK struct error *plan_add(struct plan *plan, const struct session_config *config);
/* Publishes the table to this user's programs, and if this user is root to every user's. */
MUST_CHECK struct error *plan_publish(int rundir, struct plan *plan);
/*
 * Copies root's table to a user whose first program started after it was published. False if that
 * user's control file is not ready.
 */
bool plan_share(int rundir, int users_runtime);
