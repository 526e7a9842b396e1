/*
 * A running process's binary, as the symbolizer thread holds it. Its files may be overwritten or
 * unmounted at any time, so a lookup counts only if none of them changed meanwhile.
 */
#pragma once

#include <stdatomic.h>

#include "symbols/files/binary_file.h"
#include "symbols/module_symbolizer.h"

struct symbol_source;

/* It has no file yet. `releases_pages` trades some speed for memory. */
struct symbol_source *symbol_source_create(const char *path, const char *build_id, bool skips_dwarf,
					   bool releases_pages);
void symbol_source_destroy(struct symbol_source *source);

/* Takes over `file`, which has the same content each time. It may wait for a remote file's DWARF,
 * until `is_stopping`. */
void symbol_source_attach(struct symbol_source *source, struct binary_file file,
			  const atomic_bool *is_stopping);
/* Closes and unmaps the files, and keeps what was parsed from them. */
void symbol_source_detach(struct symbol_source *source);

/* Appends to `frames`. All of the answer's text lives in `arena`. */
void symbol_source_look_up(struct symbol_source *source, struct symbol_query *query,
			   struct arena *arena, symbolized_frames *frames);
void symbol_source_release_pages(struct symbol_source *source);
