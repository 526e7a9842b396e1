/*
 * The drainer's checkpoint: the sizes of the trace's files, and the read position in each chunk. It
 * is saved after each write and before any chunk is released. So if the drainer dies, the next one
 * can truncate the trace to the checkpoint and go on from the very same event.
 *
 * Two files take turns, and are written in place. So one of them is always whole, and a checkpoint
 * can be saved even where others have filled the rundir's file system.
 */
#pragma once

#include "trace/drainer/user_source.h"

struct checkpoint {
	int files[2];
	size_t reserved; /* bytes allocated in each file, well ahead of need */
	uint64_t sequence;
	struct buffer bytes;
};

/* `session` is the session's folder. */
void checkpoint_init(struct checkpoint *checkpoint, int session);
void checkpoint_deinit(struct checkpoint *checkpoint);

/* `path` is the trace's folder, or "". */
void checkpoint_save(struct checkpoint *checkpoint, const struct user_source *source,
		     const struct ctf_writer *writer, const char *path);
/* Call it after the first scan for pools, and before any record is read. */
void checkpoint_restore(struct checkpoint *checkpoint, struct user_source *source);
