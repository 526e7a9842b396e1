/* Finds the very binary that a trace names, on a machine where it may since have been rebuilt. */
#pragma once

#include "common/fingerprint.h"
#include "symbols/elf/elf_file.h"

/* What a trace says of a binary. */
struct traced_file {
	const char *path;
	const char *build_id; /* in hex; "" if it has none */
	struct fingerprint fingerprint;
	uint64_t memory_size;
	int64_t loaded_by; /* when it was seen loaded, in nanoseconds since 1970; 0 if unknown */
};

/* NULL unless it is known to be that build. `root` is that of --symfs, or OWN_ROOT. */
struct elf_file *traced_file_open(const struct traced_file *traced, int root);
/* Whether the two are known to be one build, or else are both out of date. */
bool traced_file_is_same(const struct traced_file *one, const struct traced_file *other);
/* For one that could not be opened: says why, and the fix. */
void traced_file_report(const struct traced_file *traced);
