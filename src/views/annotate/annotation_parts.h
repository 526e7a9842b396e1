/* Finds the code that a name stands for, and where its samples fell. Private to the annotation. */
#pragma once

#include "views/annotate/annotation.h"

struct hit {
	uint64_t address;
	uint64_t period;
};

/* One stretch of code: a function, or the cold part of one. */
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
		     const struct annotation_request *request);
void code_parts_deinit(struct code_parts *found);
