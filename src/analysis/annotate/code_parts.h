/* For `sonde annotate`: the code that a function's name stands for, and the samples in it. */
#pragma once

#include "analysis/frames.h"
#include "analysis/stack_counts.h"

struct code_query {
	const char *function; /* NULL for the hottest */
	bool is_exact;	      /* `function` is a frame's full name, and stands for no other */
	uint16_t event;
};

struct hit {
	uint64_t address;
	uint64_t period;
};

/* One address range of code: a function, or the cold part of one. */
struct code_part {
	uint64_t start;
	module_id module;
	/* The key ends here. */
	string_id name;
	bool is_wanted;
	bool is_host; /* the name is that of a function inlined into it */
	uint64_t samples;
	uint64_t period;
	VECTOR(struct hit) hits;
};

struct code_parts {
	struct frame_cache cache;
	INTERN_TABLE(struct code_part) parts; /* the wanted ones first, the hottest first */
};

void code_parts_init(struct code_parts *found, const struct stack_counts *stack_counts,
		     const struct code_query *query);
void code_parts_deinit(struct code_parts *found);
