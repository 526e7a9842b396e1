/*
 * A cache of parsed frame lines of `perf script`, so that each distinct line is parsed once.
 *
 * A frame nearly always has the caller that it had the last time. So each line remembers the one
 * that followed it, and one comparison then replaces the search for the line's end, the hash and
 * the lookup.
 */
#pragma once

#include "base/arena.h"
#include "base/intern_table.h"
#include "formats/text/line_reader.h"

struct cached_line {
	struct line line;
	struct cached_line *successors[2]; /* the latest first */
	uint32_t parsed[2];		   /* for the reader's own use; 0 at first */
};

/* All zeroes is an empty cache. */
struct line_cache {
	VECTOR(struct cached_line *) lines;
	struct hash_index index;
	struct arena arena;
	struct cached_line *previous; /* set it to NULL where a stack ends */
};

void line_cache_deinit(struct line_cache *cache);

/* NULL if the line is not known. */
struct cached_line *line_cache_find(struct line_cache *cache, struct line line);
struct cached_line *line_cache_add(struct line_cache *cache, struct line line);

/* Steps over the reader's next line if it is one that has followed the previous one; else NULL. */
static inline struct cached_line *line_cache_predict(struct line_cache *cache,
						     struct line_reader *reader)
{
	for (size_t i = 0; cache->previous && i < COUNT_OF(cache->previous->successors); i++) {
		struct cached_line *guess = cache->previous->successors[i];

		if (guess && line_reader_skip(reader, guess->line))
			return cache->previous = guess;
	}
	return NULL;
}
