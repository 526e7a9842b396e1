/* Reads a jitdump on a FUSE or network mount through a copy that follows it. */
#pragma once

#include "runtimes/perf_map/jitdump.h"
#include "unwind/mapped_file.h"

struct remote_jit_dump;

/* Starts to open the file that `range` maps. Borrows `dump`, and gives it the copy. */
struct remote_jit_dump *remote_jit_dump_create(struct jit_dump *dump, remote_mount mount,
					       struct mapper mapper,
					       const struct mapped_range *range);
void remote_jit_dump_destroy(struct remote_jit_dump *remote);

/*
 * Returns 0 once the copy has all that was written by `time`. Otherwise ETIMEDOUT while the mount
 * is too slow for that, or the errno for which the file cannot be read at all.
 */
int remote_jit_dump_update(struct remote_jit_dump *remote, uint64_t time);
/* Copies the rest, since a runtime may write its records late. */
void remote_jit_dump_finish(struct remote_jit_dump *remote);
