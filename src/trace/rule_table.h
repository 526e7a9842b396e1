/* Builds the rule table from the sessions, and writes it to the control files that programs map. */
#pragma once

#include "base/vector.h"
#include "trace/config.h"

/* Adds a session's channels and event rules to a table that starts zeroed. */
MUST_CHECK struct error *rule_table_add(struct rule_table *table,
					const struct session_config *config);
/* Publishes the table to this user's programs, and if this user is root to every user's. */
MUST_CHECK struct error *rule_table_publish(int rundir, struct rule_table *table);
/*
 * Copies root's table to a user whose first program started after it was published. False if that
 * user's control file is not ready.
 */
bool rule_table_share(int rundir, int users_rundir);
