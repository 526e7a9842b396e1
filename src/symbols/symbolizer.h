/*
 * Symbolizes the link-time addresses of one ELF binary, from its DWARF, symbol tables and separate
 * debug files. One thread uses it. module_symbolizer.h is the front end for a profile's modules.
 */
#pragma once

#include "model/profile.h"
#include "symbols/files/debug_files.h"
#include "symbols/symbolized_frame.h"

struct symbolizer;

/*
 * Takes over `binary`, which may be NULL if only a debug file can be found. It finds the debug
 * files, but parses none until the first lookup. The search's root must stay open, for split DWARF.
 */
struct symbolizer *symbolizer_create(struct elf_file *binary, const char *path,
				     const char *build_id, struct debug_search search);
void symbolizer_destroy(struct symbolizer *symbolizer);

enum symbol_quality symbolizer_quality(const struct symbolizer *symbolizer);
/*
 * Why debug data that exists is of no use, what is lost, and the fix; or NULL. It may turn up at
 * any lookup, and then stays the same for the life of the symbolizer.
 */
const char *symbolizer_problem(const struct symbolizer *symbolizer);
/* The file that has the code, or else the debug file; NULL if there is neither. */
const struct elf_file *symbolizer_file(const struct symbolizer *symbolizer);

/*
 * Appends the frames at `address`, which may be none. They are valid while `arena` and the
 * symbolizer are. *function_start comes in from the CFI, or as `address`, and may be corrected.
 */
void symbolize_address(struct symbolizer *symbolizer, uint64_t address, uint64_t *function_start,
		       struct arena *arena, symbolized_frames *frames);

/* Whether DWARF says that a source file with this MD5 went into the unit that holds `address`. */
bool symbolizer_was_built_from(struct symbolizer *symbolizer, uint64_t address,
			       const uint8_t md5[MD5_SIZE]);

/* As elf_file_release_pages(), for each of its files. */
void symbolizer_release_pages(const struct symbolizer *symbolizer);

/* The size of the function that begins at `start`; 0 if it is unknown. */
uint64_t symbolizer_function_size(struct symbolizer *symbolizer, uint64_t start);

/* Interns the frames' strings, and gives the frames to a location. */
void location_set_frames(struct profile *profile, location_id id, uint64_t function_start,
			 const struct symbolized_frame *frames, size_t count);
