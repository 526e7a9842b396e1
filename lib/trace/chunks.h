/*
 * A thread's writer: claims the chunks of a pool, and appends records to them.
 *
 * A chunk has one writer at a time, which needs no atomic operation until the chunk is full. A
 * record is committed once the chunk's `progress` covers it, so whenever the process dies, every
 * finished record is there.
 */
#pragma once

#include "trace/pool.h"

/* One thread's position in one pool. A zeroed writer has no pool. */
struct writer {
	uint8_t *cursor;
	uint8_t *limit;
	/*
	 * The chunk's event count, shifted, less `data`: adding the cursor gives chunk->progress.
	 */
	uint64_t progress;
	struct chunk *chunk;
	struct pool *pool;
	uint8_t *data;	/* the chunk's first byte */
	uint8_t *state; /* the chunk's entry in pool_header.states */
	/* The cpu_id of rseq; NULL unless the time, too, can be read with no call. */
	const uint32_t *fast_path_cpu;
	uint8_t uses_cycles;
	uint8_t header_size; /* of a record, with the ip context */
	uint8_t refusal;     /* the loss_cause for which it last found no room */
	bool has_given_up;   /* on blocking for room that no drainer is about to make */
	uint64_t retry_at;   /* until then, events are discarded for `refusal` with no search */
};

/* Makes room for `size` bytes at the cursor. `thread_count` is how many threads may be writing. */
enum loss_cause writer_make_room(struct writer *writer, uint64_t size,
				 const struct thread_record *thread, uint32_t thread_count);
/* Makes room within the memory that the chunk already has. Signals need not be blocked for this. */
bool writer_raise_bound(struct writer *writer, uint64_t size);
/* Leaves the rest of the writer's chunk to another thread. */
void writer_park(struct writer *writer);
/* Whether a running drainer is about to free a chunk. */
bool pool_has_full_chunk(const struct pool *pool);

static inline void writer_commit(struct writer *writer, uint8_t *end)
{
	writer->cursor = end;
	writer->progress += PROGRESS_EVENT;
	STORE(writer->chunk->progress, writer->progress + (uintptr_t)end);
}
