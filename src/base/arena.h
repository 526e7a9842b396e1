/* An arena allocator: memory that never moves and is freed all at once. All zeroes is empty. */
#pragma once

#include "base/common.h"

struct arena {
	struct arena_block *newest;
	size_t used;
};

void arena_deinit(struct arena *arena);
/* Uninitialised, aligned for pointers and 64-bit integers. */
void *arena_allocate(struct arena *arena, size_t size);
/* A terminated copy of `length` bytes. */
char *arena_copy_text(struct arena *arena, const char *text, size_t length);
