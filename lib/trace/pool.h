/*
 * The shared memory that one process writes one channel's events to. trace/chunks.h writes there.
 *
 * Nothing that is read from the pool decides an address, since the drainer empties it at the end.
 */
#pragma once

#include "trace/budget.h"

struct pool {
	struct pool_header *header;
	struct plan_channel channel;
	struct pool_shape shape;
	struct budget budget;
	uint32_t chunk_count; /* with the threads' */
	uint32_t ready_count; /* of the chunks, from the first, that pool_prepare() has seen to */
	uint32_t users;	      /* the process and its writers; 0 if this is free */
	size_t catalog_size;
	size_t catalog_backed;
};

/* These three need the process's lock. */
enum loss_cause pool_init(struct pool *pool, const struct plan_channel *channel,
			  const struct folder *folder, enum author author);
void pool_drop_user(struct pool *pool);
/* Gives it the events that the process has gained. */
void pool_update_catalog(struct pool *pool);

/* Before a chunk or its description is touched. */
enum loss_cause pool_prepare(struct pool *pool, uint32_t index);
/* Extends the `backed` bytes at `start` to those that are needed, or if it can to those wanted. */
enum loss_cause pool_back(struct pool *pool, void *start, size_t *backed, size_t needed,
			  size_t wanted);

static inline struct chunk *pool_chunks(const struct pool *pool)
{
	return (struct chunk *)((char *)pool->header + POOL_CHUNKS_OFFSET);
}

static inline uint8_t *pool_data(const struct pool *pool, size_t index)
{
	return (uint8_t *)pool->header + chunk_offset(pool->shape, index);
}
