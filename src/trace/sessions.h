/* All of this user's sessions. One command at a time has them open. */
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

/* It replaces dead drainers, and clears away what killed commands and programs have left. */
MUST_CHECK struct error *sessions_init(struct sessions *sessions);
void sessions_deinit(struct sessions *sessions);
/* Only that. */
void sessions_heal(void);

/* With no name, it is the current one. */
MUST_CHECK struct error *sessions_find(const struct sessions *sessions, const char *name,
				       struct session **session);
MUST_CHECK struct error *sessions_make_current(const struct sessions *sessions,
					       const struct session *session);

/* It takes over the configuration, and commits it. */
MUST_CHECK struct error *sessions_add(struct sessions *sessions, struct session_config *config,
				      struct session **session);
/* Makes the configuration take effect, and writes out all events so far. If it fails, nothing
 * changes. */
MUST_CHECK struct error *sessions_commit(struct sessions *sessions, struct session *session);
/* Finishes its trace first. `counts` may be NULL. */
MUST_CHECK struct error *sessions_remove(struct sessions *sessions, struct session *session,
					 struct drainer_reply *counts);
