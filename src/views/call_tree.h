/* One event's stacks, merged by their frames' names. Folded stacks and flame graphs both show it.
 */
#pragma once

#include "views/tally.h"

enum weight {
	WEIGHT_SAMPLES,
	WEIGHT_PERIOD,
};

struct call_tree_shape {
	uint16_t event;
	enum weight weight;
	bool shows_inlined;
	bool shows_lines;
	bool is_reversed;    /* innermost frames nearest the root */
	bool is_for_folding; /* so no name holds a semicolon */
};

struct call_node {
	uint32_t parent;
	string_id name;
	/* The key ends here. */
	uint32_t kind;	/* enum module_kind; unknown for threads and markers */
	uint32_t depth; /* 0 for the root */
	uint64_t total;
	uint64_t self;
};

struct call_tree {
	struct frame_cache cache;      /* has the names' text */
	TABLE(struct call_node) nodes; /* the root is first */
	id_vector order; /* all nodes, each before its children, and siblings by name */
};

void call_tree_init(struct call_tree *tree, const struct tally *tally,
		    struct call_tree_shape shape);
void call_tree_deinit(struct call_tree *tree);
