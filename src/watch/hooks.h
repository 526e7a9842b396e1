/*
 * The child processes that run after a spike is saved: `sonde view` for its HTML page, and then the
 * user's --run command. So neither holds up sampling, and a page's memory is not the watcher's.
 */
#pragma once

#include <signal.h>

#include "base/arena.h"
#include "base/output.h"
#include "watch/archive.h"

struct hooks {
	struct archive *archive;
	const sigset_t *mask;
	struct arena texts;
	text_vector command; /* the --run words, a slot for the path, and NULL; or empty */
	char *recording;
	struct output page;
	int viewer; /* the pid of `sonde view`; 0 unless a page is being written */
	uint64_t page_deadline;
	VECTOR(int) commands;
};

/*
 * Borrows the archive and the signal mask. `command` may be NULL. Call hooks_deinit() even after a
 * failure.
 */
MUST_CHECK struct error *hooks_init(struct hooks *hooks, struct archive *archive,
				    const char *command, const sigset_t *mask);
/* Waits for a page, but leaves the user's commands running. */
void hooks_deinit(struct hooks *hooks);

/* Starts the hooks for STEM.data. The previous spike's page must be done. */
void hooks_start(struct hooks *hooks, const char *stem);
void hooks_step(struct hooks *hooks, bool waits_for_page);

static inline bool hooks_are_busy(const struct hooks *hooks)
{
	return hooks->viewer;
}
