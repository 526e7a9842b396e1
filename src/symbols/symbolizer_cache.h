/* Symbolizes at once, for a source that meets binaries as it reads: one symbolizer for each build.
 */
#pragma once

#include "symbols/files/binary_identity.h"
#include "symbols/files/debug_files.h"

struct cached_binary;

/* Set the first two members, and leave the rest zeroes. */
struct symbolizer_cache {
	struct profile *profile;
	struct debug_search search;
	VECTOR(struct cached_binary *) binaries;
};

void symbolizer_cache_deinit(struct symbolizer_cache *cache);

/* The first call for a build finds its file and adds its module. It borrows the identity's text. */
struct cached_binary *symbolizer_cache_get(struct symbolizer_cache *cache,
					   const struct binary_identity *identity);
/*
 * The location at `offset` from the binary's load address; it has no frames if nothing names it.
 * A function's entry gets that function's frame alone: what is inlined there was not called.
 */
location_id symbolizer_cache_locate(struct symbolizer_cache *cache, struct cached_binary *binary,
				    uint64_t offset, bool is_entry);
/* Says which binaries and debug files it could not use, and the fix. */
void symbolizer_cache_report(const struct symbolizer_cache *cache);
