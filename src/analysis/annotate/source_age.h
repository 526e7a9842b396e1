/* Detects stale source files: those that have changed since the code was built or recorded. */
#pragma once

#include "symbols/symbolizer.h"

/* A source file, and an address that was compiled from it. */
struct source_use {
	const struct profile *profile;
	const char *path;
	int root;		       /* of the source files, or OWN_ROOT */
	struct symbolizer *symbolizer; /* of the recorded binary; NULL if that is not at hand */
	uint64_t address;	       /* in that binary */
};

/* A printable sentence, or NULL if the file is sound or cannot be found. The caller frees it. */
char *source_age_warning(struct source_use use);

struct source_warning {
	char *path;
	char *text;
};

typedef VECTOR(struct source_warning) source_warnings;

/* Adds a warning for each stale file that the profile's locations name. */
void source_warnings_collect(source_warnings *warnings, const struct profile *profile,
			     struct debug_search search);
void source_warnings_deinit(source_warnings *warnings);
