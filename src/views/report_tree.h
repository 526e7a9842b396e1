/* The tree of callers or callees that a report draws under an entry. */
#pragma once

#include "base/output.h"
#include "views/frames.h"

/* One stack's way through the tree: `length` names, `stride` apart. */
struct branch {
	const string_id *next;
	ptrdiff_t stride;
	size_t length;
	uint64_t weight;
};

struct tree_style {
	const struct frame_cache *cache;
	uint64_t total;	      /* what the percentages are of */
	double least_percent; /* smaller branches are left out */
};

/* Reorders and uses up the branches. */
void report_tree_write(struct branch *branches, size_t count, struct tree_style style,
		       struct output *output);
