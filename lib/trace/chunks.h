/*
 * How a thread writes in a pool.
 *
 * A chunk has one writer at a time, who needs no atomic operation until it is full. A record counts
 * once the chunk's progress covers it, so whenever the process dies, all that it finished is there.
 */
#pragma once

#include "trace/pool.h"

/* One thread's place in one pool. All zeroes has no pool. */
struct writer {
	uint8_t *cursor;
	uint8_t *limit;
	uint64_t progress; /* with no bytes, less the chunk's address */
	struct chunk *chunk;
	struct pool *pool;
	uint8_t *data;		   /* the chunk's */
	uint8_t *state;		   /* the chunk's */
	const uint32_t *quick_cpu; /* NULL unless both that and the time can be had with no call */
	uint8_t uses_cycles;
	uint8_t header_size; /* with the caller */
	uint8_t refusal;     /* why it last found no room */
	bool has_given_up;   /* waiting for room that no drainer is about to make */
	uint64_t retry_at;   /* until then, it drops events for that cause without a search */
};

/* For `size` bytes at the cursor. `thread_count` is how many may be writing. */
enum loss_cause writer_make_room(struct writer *writer, uint64_t size,
				 const struct thread_record *thread, uint32_t thread_count);
/* Makes room within the memory that its chunk already has. Signals need not be blocked for this. */
bool writer_reach_further(struct writer *writer, uint64_t size);
/* Leaves what is left of its chunk to another thread. */
void writer_park(struct writer *writer);
/* Whether a drainer that runs is about to free a chunk. */
bool pool_has_full_chunk(const struct pool *pool);

static inline void writer_commit(struct writer *writer, uint8_t *end)
{
	writer->cursor = end;
	writer->progress += PROGRESS_EVENT;
	STORE(writer->chunk->progress, writer->progress + (uintptr_t)end);
}
