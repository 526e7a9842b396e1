/*
 * Takes records from the sampler's rings some at a time, and when they come too fast for one
 * thread, has several unwind their stacks ahead.
 *
 * Those threads change nothing, and run only while the profile's own thread is among them, so no
 * table needs a lock. They give up on a stack that needs anything new to be learned. The profile's
 * thread then takes the batch in order, and unwinds for itself where they gave up, or where a
 * record in between has changed the process's mappings.
 */
#pragma once

#include "base/thread_pool.h"
#include "capture/sample_rings.h"
#include "unwind/resolver.h"

struct batch_item {
	struct ring_entry entry;
	struct unwound_stack unwound;
};

/* Room for one thread to work in. */
struct unwind_scratch {
	sampler_pieces found_pieces;
	VECTOR(struct stack_piece) pieces;
	char name[SAMPLER_NAME_SIZE + 1];
	struct stack_builder stack;
	id_vector locations; /* of its stacks in this batch */
	char padding[64];    /* keeps the next thread's out of this one's cache lines */
};

#define MOST_UNWINDING_THREADS 8

/* All zeroes is ready for use. */
struct unwind_batch {
	struct unwind_scratch scratch[MOST_UNWINDING_THREADS];
	VECTOR(struct batch_item) items;
	struct thread_pool *pool;
	size_t helper_count;
	/* The load since `judged_at`: */
	uint64_t judged_at;
	uint64_t busy_time;
	uint64_t record_count;
};

void unwind_batch_deinit(struct unwind_batch *batch);

/* Replaces the items with the next of the round. False if there are none. */
bool unwind_batch_fill(struct unwind_batch *batch, struct sample_rings *rings,
		       struct resolver *resolver);
/* For an item that is a head. Valid until the next call. */
struct raw_sample unwind_batch_sample(struct unwind_batch *batch, const struct batch_item *item);
/* Takes the times of a round of draining, to choose how many threads the next rounds get. */
void unwind_batch_end_round(struct unwind_batch *batch, uint64_t start, uint64_t end);

/* The raw sample for a head, without the pieces of its stack. `name` is where the thread's name is
 * kept. */
struct raw_sample raw_sample_from_head(const struct sampler_head *head,
				       char name[SAMPLER_NAME_SIZE + 1]);
