/*
 * How far a drainer has got. It is saved after each write and before any chunk is handed back, so
 * a successor can cut the trace back to it and go on from the very same event.
 *
 * Two files take turns, and are written in place. So one of them is always whole, and a runtime
 * folder that others have filled does not keep it from being saved.
 */
#pragma once

#include "trace/drainer/user_source.h"

struct checkpoint {
	int files[2];
	size_t reserved; /* in each, which is well ahead of need */
	uint64_t sequence;
	struct buffer bytes;
};

/* `session` is its folder. */
void checkpoint_init(struct checkpoint *checkpoint, int session);
void checkpoint_deinit(struct checkpoint *checkpoint);

/* `path` is the trace's folder, or "". */
void checkpoint_save(struct checkpoint *checkpoint, const struct user_source *source,
		     const struct ctf_writer *writer, const char *path);
/* After the first scan, and before anything is read. */
void checkpoint_restore(struct checkpoint *checkpoint, struct user_source *source);
