/* The names of one address, as text, while they travel from a symbol reader to the model. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

struct source_name {
	const char *function; /* may be NULL */
	const char *file;     /* may be NULL */
	uint32_t line;
};

/* Innermost first. */
typedef VECTOR(struct source_name) source_names;
