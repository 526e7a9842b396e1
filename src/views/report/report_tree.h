/* The tree of callers or callees that a report draws under an entry. */
#pragma once

#include "analysis/call_graph/call_branches.h"
#include "base/output.h"

enum tree_order {
	TREE_NONE,
	TREE_CALLER_FIRST,
	TREE_CALLEE_FIRST,
};

enum tree_form {
	TREE_GRAPH,
	TREE_FLAT,   /* each distinct stack by itself, a name on a line */
	TREE_FOLDED, /* each on one line */
};

enum tree_value {
	TREE_PERCENT,
	TREE_PERIOD,
	TREE_COUNT,
};

struct tree_style {
	enum tree_order order;
	enum tree_form form;
	enum tree_value value;
	double least_percent; /* smaller branches are left out */
	uint64_t limit;	      /* of the branches at a fork, or of the stacks; 0 for none */
};

/* Reorders and uses up the branches. The percentages are of `total`. */
void report_tree_write(struct branch *branches, size_t count, const struct tree_style *style,
		       const struct frame_cache *cache, uint64_t total, struct output *output);
