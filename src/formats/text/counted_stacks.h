/*
 * Adds up the stacks of the text formats that give each stack with a count. Counts may have
 * fractions, so they are scaled to integers at the end.
 */
#pragma once

#include "formats/import.h"
#include "formats/named_frames.h"
#include "model/stack_builder.h"

struct counted_stack {
	stack_id stack;
	thread_id thread;
	uint32_t event;
	/* The key ends here. */
	long double count;
};

struct counted_stacks {
	const struct import *import;
	struct line_reader lines;
	struct stack_builder stack; /* the one being read */
	thread_id thread;
	uint16_t event;
	INTERN_TABLE(struct counted_stack) sums;
	unsigned decimals;
};

void counted_stacks_init(struct counted_stacks *stacks, const struct import *import);
/* Hands the stacks to the sink. It fails if there are none. */
MUST_CHECK struct error *counted_stacks_finish(struct counted_stacks *stacks);

/* Such as 12, 0.25 or 1e6. */
bool is_count(struct line word);

/* Frames come innermost first. */
void counted_stacks_add_frame(struct counted_stacks *stacks, struct named_frame frame);
void counted_stacks_set_thread(struct counted_stacks *stacks, struct line name, int32_t pid);
/* Ends the stack being read. `count` has passed is_count(). */
void counted_stacks_commit(struct counted_stacks *stacks, struct line count);
void counted_stacks_discard(struct counted_stacks *stacks);
