/* Copies a profile's stacks into a timeline, expanding each location into its named frames. */
#pragma once

#include "analysis/filter.h"
#include "model/timeline/timeline.h"

struct copied_stack {
	stack_id stack;
	uint32_t root;
	/* The key ends here. */
	uint32_t copy;
	bool passes_filter;
};

struct stack_copier {
	struct timeline *timeline;
	const struct filter *filter;
	struct frame_cache cache;
	struct function_ids ids; /* in the timeline's function set */
	frame_vector frames;
	INTERN_TABLE(struct copied_stack) copied;
	INTERN_TABLE(struct copied_frame) copied_frames;
};

/* Borrows the timeline, the profile and the filter. The profile must be symbolized. */
void stack_copier_init(struct stack_copier *copier, struct timeline *timeline,
		       const struct profile *profile, const struct filter *filter,
		       bool shows_inlined);
void stack_copier_deinit(struct stack_copier *copier);

/* Copies `stack` on top of `root`, which is a stack of the timeline. */
struct copied_stack stack_copier_copy(struct stack_copier *copier, uint32_t root, stack_id stack);
/* A location's innermost function with its line, such as "alpha (split.c:31)". */
string_id stack_copier_name_code(struct stack_copier *copier, location_id location);
