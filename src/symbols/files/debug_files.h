/*
 * Finds and verifies a binary's separate debug files: by build id, .gnu_debuglink or debuginfod,
 * dwz's supplementary file, and MiniDebugInfo.
 */
#pragma once

#include "base/buffer.h"
#include "symbols/elf/elf_file_set.h"

#define DEBUG_FOLDER "/usr/lib/debug"

struct debug_search {
	int root; /* searched first: a container's root or --symfs; else OWN_ROOT */
	bool may_download;
	bool skips_dwarf; /* only the names of functions are wanted */
	/* If not NULL and empty, it is told of a file that is there but of no use: "PATH is ...".
	 */
	struct buffer *refusal;
	remote_mount mount;	     /* that of the binary, if `root` is a container's */
	struct elf_file_set *opened; /* if not NULL, each file that is found joins it */
};

/* A build id may come from a recording, and becomes part of a path. */
bool is_build_id(const char *text);

/* Opens `path` under the search's root, then under Sonde's own, until `accept` takes a file. */
struct elf_file *debug_files_open(struct debug_search search, const char *path,
				  bool (*accept)(const struct elf_file *file, const void *wanted),
				  const void *wanted);
/* The same for a path that `file` holds. A relative one starts from its folder or its binary's. */
struct elf_file *debug_files_open_near(struct debug_search search, const struct elf_file *file,
				       const char *binary_path, const char *path,
				       bool (*accept)(const struct elf_file *file,
						      const void *wanted),
				       const void *wanted);
/* For debug_files_open(): `wanted` is a build id. */
bool debug_files_has_build_id(const struct elf_file *file, const void *wanted);

/* The separate debug file, by build id or by the .gnu_debuglink in `binary`, which may be NULL. */
struct elf_file *debug_files_find(struct debug_search search, const char *path,
				  const char *build_id, const struct elf_file *binary);
/* Whether dwz has moved a part of the DWARF to a supplementary file. */
bool debug_files_needs_supplementary(const struct elf_file *debug);
/* The supplementary file, by .gnu_debugaltlink or .debug_sup. A failure always leaves a refusal. */
struct elf_file *debug_files_find_supplementary(struct debug_search search, const char *binary_path,
						const struct elf_file *debug);
/* The compressed symbol table inside `binary` (MiniDebugInfo). */
struct elf_file *debug_files_unpack_mini(const struct elf_file *binary);
