/*
 * The child processes that follow a saved spike: `sonde view` for its page, and then the user's
 * command. So neither holds up the sampling, and a page's memory is not the watcher's.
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
	text_vector command; /* its words, a place for the path, and NULL; or empty */
	char *recording;
	struct output page;
	int viewer; /* 0 unless a page is being written */
	uint64_t page_deadline;
	VECTOR(int) commands;
};

/* Borrows the archive and the mask. `command` may be NULL. Call hooks_deinit() even after a
 * failure. */
MUST_CHECK struct error *hooks_init(struct hooks *hooks, struct archive *archive,
				    const char *command, const sigset_t *mask);
/* Waits for a page, but leaves the user's commands running. */
void hooks_deinit(struct hooks *hooks);

/* For STEM.data. The last one's page must be done. */
void hooks_start(struct hooks *hooks, const char *stem);
void hooks_step(struct hooks *hooks, bool waits_for_page);

static inline bool hooks_are_busy(const struct hooks *hooks)
{
	return hooks->viewer;
}
