/*
 * This user's tracing sessions: loads, adds, commits and removes them. There is no session daemon;
 * one command at a time has the sessions open, under a lock.
 */
#pragma once

#include "base/vector.h"
#include "trace/drainer/drainer.h"

struct session {
	int folder;
	struct session_config *config; /* change it, and then commit */
	struct drainer_reply counts;   /* as of the last commit */
};

struct sessions {
	int rundir;
	int folder;
	VECTOR(struct session *) all;
};

#define LOCAL_SESSIONS(name)                                                                       \
	CLEANUP(sessions_deinit) struct sessions name = { .rundir = -1, .folder = -1 }

/*
 * Locks and loads the sessions, restarts dead drainers, and removes what killed commands and
 * programs have left.
 */
MUST_CHECK struct error *sessions_init(struct sessions *sessions);
void sessions_deinit(struct sessions *sessions);
/* Does the restarting and removing of sessions_init(), and nothing else. */
void sessions_recover(void);

/* With a NULL name, finds the current session. */
MUST_CHECK struct error *sessions_find(const struct sessions *sessions, const char *name,
				       struct session **session);
MUST_CHECK struct error *sessions_make_current(const struct sessions *sessions,
					       const struct session *session);

/* Takes over the configuration, and commits it. */
MUST_CHECK struct error *sessions_add(struct sessions *sessions, struct session_config *config,
				      struct session **session);
/*
 * Makes the configuration take effect, and flushes all events so far. After a failure, nothing has
 * changed.
 */
MUST_CHECK struct error *sessions_commit(struct sessions *sessions, struct session *session);
/* Finishes the session's trace first. `counts` may be NULL. */
MUST_CHECK struct error *sessions_remove(struct sessions *sessions, struct session *session,
					 struct drainer_reply *counts);
