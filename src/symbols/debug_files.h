/* Finds the files that hold a binary's names apart from the binary. Each find is verified. */
#pragma once

#include "symbols/elf_file.h"

struct debug_search {
	int root; /* searched first: a container's root or --symfs; else OWN_ROOT */
	bool may_download;
	bool skips_dwarf; /* only the names of functions are wanted */
};

/* A build id may come from a recording, and becomes part of a path. */
bool is_build_id(const char *text);

/* Opens `path` under the search's root, then under Sonde's own, until `accept` takes a file. */
struct elf_file *debug_files_open(struct debug_search search, const char *path,
				  bool (*accept)(const struct elf_file *file, const void *wanted),
				  const void *wanted);
/* For debug_files_open(): `wanted` is a build id. */
bool debug_files_has_build_id(const struct elf_file *file, const void *wanted);

/* The separate debug file, by build id or by the link in `binary`, which may be NULL. */
struct elf_file *debug_files_find(struct debug_search search, const char *path,
				  const char *build_id, const struct elf_file *binary);
/* The file into which dwz moved what `debug` has in common with others. */
struct elf_file *debug_files_find_shared(struct debug_search search, const struct elf_file *debug);
/* The compressed symbol table inside `binary` (MiniDebugInfo). */
struct elf_file *debug_files_unpack_mini(const struct elf_file *binary);
