/* Finds the source line and the chain of inlined calls at an address, in a binary's DWARF. */
#pragma once

#include "symbols/files/debug_files.h"
#include "symbols/symbolized_frame.h"

struct debug_info;

static inline bool has_debug_info(const struct elf_file *file)
{
	return file && elf_file_debug_section(file, ".debug_info");
}

/*
 * Borrows all that it is given. `supplementary` is from debug_files_find_supplementary(), or NULL.
 * `path` is the binary's; it and `search` serve to find split DWARF, as each unit is first hit.
 */
struct debug_info *debug_info_create(const struct elf_file *file,
				     const struct elf_file *supplementary, const char *path,
				     struct debug_search search);
void debug_info_destroy(struct debug_info *info);

/* As symbolizer_problem(), for what the lookups so far have run into. */
const char *debug_info_problem(const struct debug_info *info);
/* As elf_file_release_pages(), for the files of split DWARF. */
void debug_info_release_pages(struct debug_info *info);

/* Appends the frames at `address`, demangled. Strings that DWARF lacks go into `arena`. */
void debug_info_find_frames(struct debug_info *info, uint64_t address, struct arena *arena,
			    symbolized_frames *frames);
/* As symbolizer_was_built_from(). */
bool debug_info_was_built_from(const struct debug_info *info, uint64_t address,
			       const uint8_t md5[MD5_SIZE]);
