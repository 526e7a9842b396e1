/* Reads a jitdump on a FUSE or network mount through a copy that follows it. */
#pragma once

#include "runtimes/perf_map/jitdump.h"
#include "unwind/mapped_file.h"

struct remote_jitdump;

/* Starts to open the file that `range` maps. Borrows `dump`, and gives it the copy. */
struct remote_jitdump *remote_jitdump_create(struct jitdump *dump, remote_mount mount,
					     struct mapper mapper,
					     const struct mapped_range *range);
void remote_jitdump_destroy(struct remote_jitdump *remote);

/*
 * Returns 0 once the copy has all that was written by `time`. Otherwise ETIMEDOUT while the mount
 * is too slow for that, or the errno for which the file cannot be read at all.
 */
int remote_jitdump_update(struct remote_jitdump *remote, uint64_t time);
/* Copies the rest, since a runtime may write its records late. */
void remote_jitdump_finish(struct remote_jitdump *remote);
