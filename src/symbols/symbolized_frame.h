/* What a symbolizer returns for an address: a function, file and line for each inlined call. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#define MD5_SIZE 16

/* As struct declaration in the model. */
struct source_declaration {
	const char *file; /* may be NULL */
	uint32_t line;
	uint32_t ordinal;
	uint32_t unit;
	bool is_local;
};

struct symbolized_frame {
	const char *function; /* may be NULL */
	const char *file;     /* may be NULL */
	uint32_t line;
	struct source_declaration declaration;
	/* For the symbolizer alone, if the function's name was put together from DWARF's scopes: */
	const char *scoped_name; /* qualified by all of the scopes */
	uint64_t copy_address;	 /* of an out-of-line instance, whose symbol says more; or 0 */
};

/* Innermost first. */
typedef VECTOR(struct symbolized_frame) symbolized_frames;
