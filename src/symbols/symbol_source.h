/* One binary, as the name worker sees it. It answers only from files that have not changed. */
#pragma once

#include <stdatomic.h>

#include "model/profile.h"
#include "symbols/files/binary_file.h"
#include "symbols/source_names.h"

struct name_source;

struct name_query {
	uint64_t address;
	uint64_t function_start; /* as for namer_look_up() */
	/* The answer; zeroes if there is none. */
	enum naming quality;
	const char *problem;
	size_t first_name;
	size_t name_count;
};

/* It has no file yet. `releases_pages` trades some speed for memory. */
struct name_source *name_source_create(const char *path, const char *build_id, bool skips_dwarf,
				       bool releases_pages);
void name_source_destroy(struct name_source *source);

/* Takes over `file`, which has the same content each time. It may wait for a remote file's DWARF,
 * until `is_stopping`. */
void name_source_attach(struct name_source *source, struct binary_file file,
			const atomic_bool *is_stopping);
/* Lets go of its files, and keeps what it has parsed. */
void name_source_detach(struct name_source *source);

/* Appends to `names`. All of the answer's text lives in `arena`. */
void name_source_look_up(struct name_source *source, struct name_query *query, struct arena *arena,
			 source_names *names);
void name_source_release_pages(struct name_source *source);
