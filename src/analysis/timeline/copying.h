/* What the parts of analysis/timeline/builder.h share. */
#pragma once

#include "analysis/timeline/builder.h"
#include "analysis/timeline/stack_copier.h"

/* A thread of the profile, in the timeline. */
struct copied_thread {
	uint32_t id_plus_one;
	uint32_t root;
	uint32_t last_root; /* under its last name */
};

struct copying {
	struct timeline *timeline;
	struct timeline_input *input;
	const struct loaded_input *loaded_input;
	const struct profile *profile;
	struct timeline_choices choices;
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

const struct copied_thread *copying_thread(struct copying *copying, thread_id id);
struct moment copying_moment(struct copying *copying, uint64_t time, thread_id id, uint32_t cpu);
/* Under its thread's name. */
struct copied_stack copying_stack(struct copying *copying, thread_id thread, stack_id stack,
				  bool is_cut);
bool copying_wants_task(const struct copying *copying, thread_id id, uint32_t cpu);
/* Cuts a stretch of time down to the filter's. False if none of it is left. */
bool copying_clip(const struct copying *copying, uint64_t *start, uint64_t *length);
/* One of those whose name follows from its kind. */
uint32_t copying_measure(struct copying *copying, enum measure_kind kind);

/* Samples, waits, and the time between waits. */
void copy_activity(struct copying *copying);
/* Events, and the slices that they make. */
void copy_trace(struct copying *copying);
