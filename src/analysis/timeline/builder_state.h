/*
 * The timeline builder's state while it copies one input, shared by builder.c, activity.c and
 * traced.c.
 */
#pragma once

#include "analysis/timeline/builder.h"
#include "analysis/timeline/stack_copier.h"

/* A thread of the profile, in the timeline. */
struct copied_thread {
	uint32_t id_plus_one;
	uint32_t root;
	uint32_t last_root; /* under its last name */
};

struct timeline_builder {
	struct timeline *timeline;
	struct timeline_input *input;
	const struct loaded_input *loaded_input;
	const struct profile *profile;
	struct timeline_options options;
	struct stack_copier stacks;
	struct label_copier labels;
	struct copied_thread *threads;
	struct map last_threads; /* by thread_key(); the values are ids, not pointers */
	struct map idle_threads;
	struct wall_time wall_time;
	struct coverage coverage;
	uint64_t from; /* the filter's time, on the profile's clock */
	uint64_t until;
};

const struct copied_thread *builder_thread(struct timeline_builder *builder, thread_id id);
struct row_header builder_row_header(struct timeline_builder *builder, uint64_t time, thread_id id,
				     uint32_t cpu);
/* Copies a stack, below a root frame that names its thread. */
struct copied_stack builder_stack(struct timeline_builder *builder, thread_id thread,
				  stack_id stack, bool is_cut);
bool builder_wants_task(const struct timeline_builder *builder, thread_id id, uint32_t cpu);
/* Clips an interval to the filter's time range. False if none of it is left. */
bool builder_clip(const struct timeline_builder *builder, uint64_t *start, uint64_t *length);
/* The id of a measure whose name follows from its kind. */
uint32_t builder_measure(struct timeline_builder *builder, enum measure_kind kind);

/* Copies samples, waits, and the runs between waits. */
void copy_activity(struct timeline_builder *builder);
/* Copies traced events, and the spans and calls that they make. */
void copy_trace(struct timeline_builder *builder);
