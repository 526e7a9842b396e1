/* Finds the very binary that was recorded or traced, on a machine where it may have been rebuilt.
 */
#pragma once

#include "common/fingerprint.h"
#include "model/profile.h"
#include "symbols/elf/elf_file.h"

/* What a recording or a trace says of a binary. All but the path and the build id may be zeroes. */
struct binary_identity {
	const char *path;
	const char *build_id; /* in hex; "" if it has none, and only then does the rest count */
	/* From a recording: */
	uint64_t code_checksum;
	struct name_checksums checksums;
	/* From a trace: */
	struct fingerprint fingerprint;
	uint64_t memory_size;
	int64_t loaded_by; /* when it was seen loaded, in nanoseconds since 1970 */
};

/* It borrows the profile's strings. */
struct binary_identity binary_identity_of_module(const struct profile *profile,
						 const struct module *module);

/* By build id or checksums. It fits debug_files_open(), so `identity` is a struct binary_identity.
 */
bool binary_identity_matches(const struct elf_file *file, const void *identity);
/* Takes over `fd`, and returns it if its file matches; else -1. */
int binary_identity_keep_match(const struct binary_identity *identity, int fd);
/*
 * A descriptor for the binary: under `root`, at its own path, or in perf's build-id cache. -1
 * unless a file is known to be that build. `root` is that of --symfs, or OWN_ROOT.
 */
int binary_identity_find(const struct binary_identity *identity, int root);

/* For two from traces: whether they are known to be one build, or else are both out of date. */
bool binary_identity_is_same(const struct binary_identity *one,
			     const struct binary_identity *other);

/* Where perf keeps its copy of a recorded file, such as "elf" or "kallsyms"; or NULL. Free it. */
char *perf_cache_path(const char *build_id, const char *kind);
