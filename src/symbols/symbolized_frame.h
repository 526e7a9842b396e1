/* The names of one address, as text, while they travel from a symbol reader to the model. */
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
	/* For the namer alone, if the name was put together from DWARF's scopes: */
	const char *scoped_name; /* with all of them */
	uint64_t copy_address; /* of the same function out of line, whose symbol says more; or 0 */
};

/* Innermost first. */
typedef VECTOR(struct symbolized_frame) symbolized_frames;
