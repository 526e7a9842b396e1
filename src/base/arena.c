#include "base/arena.h"

#include <string.h>

#include "base/memory.h"

#define FIRST_BLOCK_SIZE (2 * KIB)
#define LARGEST_BLOCK_SIZE (256 * KIB)
#define ALIGNMENT sizeof(uint64_t)

struct arena_block {
	struct arena_block *older;
	size_t size;
	char bytes[];
};

void arena_deinit(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *block = arena->newest;

		arena->newest = block->older;
		free(block);
	}
	arena->used = 0;
}

static void add_block(struct arena *arena, size_t least)
{
	size_t size =
		arena->newest ? MIN(arena->newest->size * 2, LARGEST_BLOCK_SIZE) : FIRST_BLOCK_SIZE;

	size = MAX(size, least);
	struct arena_block *block = reallocate(NULL, 1, sizeof(*block) + size);

	block->older = arena->newest;
	block->size = size;
	arena->newest = block;
	arena->used = 0;
}

void *arena_allocate(struct arena *arena, size_t size)
{
	size = (size + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
	if (!arena->newest || size > arena->newest->size - arena->used)
		add_block(arena, size);
	arena->used += size;
	return arena->newest->bytes + arena->used - size;
}

char *arena_copy_text(struct arena *arena, const char *text, size_t length)
{
	char *copy = arena_allocate(arena, length + 1);

	memcpy(copy, text, length);
	copy[length] = '\0';
	return copy;
}
