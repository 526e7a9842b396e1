/*
 * The call tree: one event's stacks, merged by their frames' names. Folded stacks and flame graphs
 * are written from it.
 */
#pragma once

#include "analysis/stack_counts.h"

enum weight {
	WEIGHT_SAMPLES,
	WEIGHT_PERIOD,
};

struct call_tree_shape {
	uint16_t event;
	enum weight weight;
	bool shows_inlined;
	bool shows_lines;
	bool hides_threads;
	bool is_reversed;    /* innermost frames nearest the root */
	bool is_for_folding; /* so no name holds a semicolon */
};

struct call_node {
	uint32_t parent;
	string_id name;
	string_id function; /* full name: unique without the command above it */
	/* The key ends here. */
	uint32_t kind;	/* enum module_kind; unknown for threads and markers */
	uint32_t depth; /* 0 for the root */
	uint32_t size;	/* nodes in its subtree, itself included */
	uint64_t total;
	uint64_t self;
	uint64_t waiting; /* the part of `total` that is off-CPU time */
	uint64_t before;  /* in a comparison: the part of `total` that is the first profile's */
};

struct call_tree {
	struct strings names;
	INTERN_TABLE(struct call_node) nodes; /* the root is first */
	id_vector order; /* all nodes, each before its children, and siblings by name */
};

/* In a comparison, each of the two profiles weighs this much in all. */
#define COMPARED_WEIGHT 1000000000000

void call_tree_init(struct call_tree *tree, const struct stack_counts *stack_counts,
		    struct call_tree_shape shape);
void call_tree_init_compared(struct call_tree *tree, const struct stack_counts *const sides[2],
			     const struct call_tree_shape shapes[2]);
void call_tree_deinit(struct call_tree *tree);

static inline const struct call_node *call_tree_at(const struct call_tree *tree, size_t place)
{
	return &tree->nodes.items[tree->order.items[place]];
}

static inline const char *call_node_name(const struct call_tree *tree, const struct call_node *node)
{
	return strings_get(&tree->names, node->name);
}

static inline const char *call_node_function(const struct call_tree *tree,
					     const struct call_node *node)
{
	return strings_get(&tree->names, node->function ? node->function : node->name);
}

/* Loops over the children of the node at index `place` of `order`; `child` is each one's index. */
#define call_tree_each_child(child, tree, place)                                                   \
	for (size_t child = (place) + 1;                                                           \
	     (child) < (place) + call_tree_at(tree, place)->size; /* NOLINT */                     \
	     (child) += call_tree_at(tree, child)->size)
