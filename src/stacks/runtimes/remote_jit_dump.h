/* Reads a jitdump on a FUSE or network mount through copies of what it has gained. */
#pragma once

#include "stacks/mapped_file.h"
#include "stacks/runtimes/jit_dump.h"

struct remote_jit_dump;

/* `range` is the mapping by which the runtime announced the file. Nothing is read yet. */
struct remote_jit_dump *remote_jit_dump_create(remote_mount mount, struct mapper mapper,
					       const struct mapped_range *range);
void remote_jit_dump_destroy(struct remote_jit_dump *remote);

/* Sees that `dump` has a copy that was begun after `time`. False if the mount is too slow for it.
 */
bool remote_jit_dump_update(struct remote_jit_dump *remote, struct jit_dump *dump, uint64_t time);
/* Takes a last copy, since a runtime may write its records late. */
void remote_jit_dump_finish(struct remote_jit_dump *remote, struct jit_dump *dump);
