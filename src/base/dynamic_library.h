/*
 * Optional shared libraries, loaded with dlopen() only when needed, so that Sonde starts fast and
 * runs without them.
 */
#pragma once

#include "base/error.h"

struct dynamic_library_function {
	const char *name;
	void *pointer; /* to the variable that gets it */
};

/* For a variable that has the function's own name, in a structure `table`. */
#define DYNAMIC_LIBRARY_FUNCTION(table, name)                                                      \
	{                                                                                          \
#name, &(table).name                                                               \
	}

/* Whether this is the static, portable build, which loads no library. */
bool program_is_static(void);
/*
 * Takes the read-only data of every loaded library out of resident memory. Most of it is relocation
 * and symbol tables, megabytes that only the dynamic loader reads.
 */
void dynamic_library_release_pages(void);
/* The error names `package` as the fix, or in the portable build `feature` as left out. */
MUST_CHECK struct error *dynamic_library_load(const char *feature, const char *file,
					      const char *package,
					      const struct dynamic_library_function *functions,
					      size_t count);
