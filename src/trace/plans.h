/* Tells programs what the sessions ask of them. */
#pragma once

#include "base/vector.h"
#include "trace/config.h"

/* Adds a session to a plan that starts as all zeroes. */
MUST_CHECK struct error *plan_add(struct plan *plan, const struct session_config *config);
/* For this user's programs, and if that is root for every user's. */
MUST_CHECK struct error *plan_publish(int rundir, struct plan *plan);
/* Gives root's plan to a user whose first program has started since. False if it is too early. */
bool plan_share(int rundir, int users_runtime);
