/*
 * The shared memory that one process writes one channel's events to.
 *
 * A chunk has one writer at a time, who needs no atomic operation until it is full. A record counts
 * once the chunk's progress covers it, so whenever the process dies, all that it finished is there.
 * Nothing that is read from the pool decides an address, since the drainer empties it at the end.
 */
#pragma once

#include "trace/system.h"

struct pool {
	struct pool_header *header;
	struct plan_channel channel;
	uint32_t chunk_count; /* with the threads' */
	uint32_t users;	      /* the process and its writers; 0 if this is free */
	size_t catalog_size;
	size_t catalog_backed;
};

/* One thread's place in one pool. All zeroes has no pool. */
struct writer {
	uint8_t *cursor;
	uint8_t *limit;
	uint64_t progress; /* with no bytes, less the chunk's address */
	struct chunk *chunk;
	struct pool *pool;
	const uint32_t *quick_cpu; /* NULL unless both that and the time can be had with no call */
	uint8_t uses_cycles;
	uint8_t header_size; /* with the caller */
};

/* These three need the process's lock. */
bool pool_init(struct pool *pool, const struct plan_channel *channel, enum author author);
void pool_drop_user(struct pool *pool);
/* Gives it the events that the process has gained. */
void pool_update_catalog(struct pool *pool);

void pool_count_lost(struct pool *pool, uint64_t count);

enum room {
	ROOM_MADE,
	ROOM_LATER, /* once the drainer has freed a chunk */
	ROOM_NEVER,
};

/* For `size` bytes at the cursor. `thread_count` is how many may be writing. */
enum room writer_make_room(struct writer *writer, uint64_t size, const struct thread_record *thread,
			   uint32_t thread_count);
/* Leaves what is left of its chunk to another thread. */
void writer_park(struct writer *writer);

static inline void writer_commit(struct writer *writer, uint8_t *end)
{
	writer->cursor = end;
	writer->progress += PROGRESS_EVENT;
	STORE(writer->chunk->progress, writer->progress + (uintptr_t)end);
}
