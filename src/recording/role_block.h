/* The block of frame roles: its rows, written and read. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "model/roles.h"

/* Gives a role to each frame of the locations that were symbolized since the last flush. */
void role_block_classify_new_frames(const struct profile *profile);
/* Appends rows of the role table from `*next` on, until the block has `size` bytes or none is left.
 */
void role_block_write(const struct profile *profile, size_t *next, struct buffer *block,
		      size_t size);
void role_block_read(struct profile *profile, struct cursor *block);
