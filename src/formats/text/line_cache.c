#include "formats/text/line_cache.h"

void line_cache_deinit(struct line_cache *cache)
{
	vector_deinit(&cache->lines);
	hash_index_deinit(&cache->index);
	arena_deinit(&cache->arena);
}

static struct cached_line *link_to_previous(struct line_cache *cache, struct cached_line *line)
{
	struct cached_line *previous = cache->previous;

	if (previous && previous->successors[0] != line) {
		previous->successors[1] = previous->successors[0];
		previous->successors[0] = line;
	}
	cache->previous = line;
	return line;
}

struct cached_line *line_cache_find(struct line_cache *cache, struct line line)
{
	uint32_t hash = (uint32_t)hash_bytes(line.text, line.size);
	size_t position = hash;
	uint32_t id;

	while (hash_index_next(&cache->index, hash, &position, &id)) {
		struct cached_line *known = cache->lines.items[id];

		if (known->line.size == line.size &&
		    !memcmp(known->line.text, line.text, line.size))
			return link_to_previous(cache, known);
	}
	return NULL;
}

struct cached_line *line_cache_add(struct line_cache *cache, struct line line)
{
	struct cached_line *added = arena_allocate(&cache->arena, sizeof(*added));

	*added = (struct cached_line){
		.line = { arena_copy_text(&cache->arena, line.text, line.size), line.size }
	};
	vector_push(&cache->lines, added);
	hash_index_append(&cache->index, (uint32_t)hash_bytes(line.text, line.size));
	return link_to_previous(cache, added);
}
