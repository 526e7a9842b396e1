/* Source lines and inlined calls, from DWARF. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/source_names.h"

struct debug_info;

static inline bool has_debug_info(const struct elf_file *file)
{
	return file &&
	       (elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info"));
}

/* Borrows both. `shared` is the file that .gnu_debugaltlink names, or NULL. NULL on failure. */
struct debug_info *debug_info_create(const struct elf_file *file, const struct elf_file *shared);
void debug_info_destroy(struct debug_info *info);

/* Appends the functions at `address`, demangled. Made-up text goes into `arena`. */
void debug_info_names(struct debug_info *info, uint64_t address, struct arena *arena,
		      source_names *names);
