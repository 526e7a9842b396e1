/*
 * A pool: the sparse shared file that one process writes one channel's events to. This part creates
 * and maps it, and backs it with memory; trace/chunks.h writes the records.
 *
 * No address is computed from what the pool holds, since the drainer empties it at the end.
 */
#pragma once

#include "trace/budget.h"

struct pool {
	struct pool_header *header;
	struct published_channel channel;
	struct pool_shape shape;
	struct budget budget;
	uint32_t chunk_count; /* with THREAD_CHUNKS */
	uint32_t ready_count; /* how many chunks, from the first, pool_prepare() has prepared */
	uint32_t users;	      /* references from the process and its writers; 0 if free */
	size_t catalog_size;
	size_t catalog_backed;
};

/* These three need the process's lock. */
enum loss_cause pool_init(struct pool *pool, const struct published_channel *channel,
			  const struct rundir *rundir, enum session_owner owner);
void pool_drop_user(struct pool *pool);
/* Copies the catalog's new entries into the pool. */
void pool_update_catalog(struct pool *pool);

/* Backs a chunk's descriptor and maps its guard page. Call it before either is touched. */
enum loss_cause pool_prepare(struct pool *pool, uint32_t index);
/*
 * Grows the `backed` bytes at `start` to `needed`, or as far towards `wanted` as the budget allows.
 */
enum loss_cause pool_populate(struct pool *pool, void *start, size_t *backed, size_t needed,
			      size_t wanted);

static inline struct chunk *pool_chunks(const struct pool *pool)
{
	return (struct chunk *)((char *)pool->header + POOL_CHUNKS_OFFSET);
}

static inline uint8_t *pool_data(const struct pool *pool, size_t index)
{
	return (uint8_t *)pool->header + chunk_offset(pool->shape, index);
}
