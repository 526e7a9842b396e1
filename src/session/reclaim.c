/*
 * A store to a page that has no memory raises SIGBUS when the file system is full. So a page is
 * taken only where no writer stores without first asking for memory again: anywhere in a chunk that
 * is free, and in one that is being written, behind the cursor or beyond the writer's reach. The
 * chunk is pinned meanwhile. A writer raises its reach and then looks for the pin, and the drainer
 * pins and then looks at the reach, so at least one of them sees the other.
 */
#include "session/reclaim.h"

#include <linux/falloc.h>

#include "base/file.h"
#include "session/runtime.h"

static uint64_t memory_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : (uint64_t)status.st_blocks * S_BLKSIZE;
}

static void punch(int fd, size_t offset, size_t size)
{
	fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

/* How many of its first bytes no writer will touch before it is emptied. */
static uint32_t drained_size(const struct pool_reader *pool, uint32_t index, uint8_t state)
{
	const struct chunk_cursor *cursor = &pool->cursors.items[index];

	if (state == CHUNK_FREE)
		return pool->chunk_size;
	if ((state != CHUNK_WRITING && state != CHUNK_PARKED) ||
	    LOAD(pool_reader_chunk(pool, index)->first_event) != cursor->first_event)
		return 0;
	return cursor->offset / SHARED_PAGE * SHARED_PAGE;
}

static bool has_memory_beyond_reach(const struct chunk *chunk, uint8_t state)
{
	return (state == CHUNK_WRITING || state == CHUNK_PARKED) &&
	       __atomic_load_n(&chunk->reach, __ATOMIC_SEQ_CST) < LOAD(chunk->backed);
}

/* The chunk may have been filled and opened again before the pin, so all is read anew. */
static void punch_pinned(struct pool_reader *pool, uint32_t index, uint8_t state)
{
	struct chunk *chunk = pool_reader_chunk(pool, index);
	size_t start = chunk_offset(pool->chunk_size, index);
	uint32_t drained = pool->cursors.items[index].reclaimed_size =
		drained_size(pool, index, state);
	uint64_t reach = __atomic_load_n(&chunk->reach, __ATOMIC_SEQ_CST);

	if (drained) {
		STORE(chunk->has_hole, true);
		punch(pool->fd, start, drained);
	}
	if (state != CHUNK_FREE && reach < MIN(LOAD(chunk->backed), pool->chunk_size)) {
		STORE(chunk->backed, reach);
		punch(pool->fd, start + reach, pool->chunk_size - reach);
	}
}

static void reclaim_chunk(struct pool_reader *pool, uint32_t index, uint64_t now, bool is_refilled)
{
	struct chunk_cursor *cursor = &pool->cursors.items[index];
	struct chunk *chunk = pool_reader_chunk(pool, index);
	uint8_t *place = &pool->header->states[index];
	uint8_t state = LOAD(*place);
	uint64_t opened_at = LOAD(chunk->opened_at);

	if (opened_at != cursor->reclaimed_since || is_refilled)
		cursor->reclaimed_size = 0;
	cursor->reclaimed_since = opened_at;
	bool has_spare = drained_size(pool, index, state) > cursor->reclaimed_size ||
			 has_memory_beyond_reach(chunk, state);

	if (!has_spare || opened_at + RECLAIM_INTERVAL > now ||
	    !__atomic_compare_exchange_n(place, &state, state | CHUNK_PINNED, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		return;
	punch_pinned(pool, index, state);
	__atomic_and_fetch(place, (uint8_t)~CHUNK_PINNED, __ATOMIC_RELEASE);
}

void pool_reclaim(struct pool_reader *pool)
{
	struct usage *usage = &pool->header->usage;
	/* mlockall() fills the holes, and asks nobody. */
	bool is_refilled = memory_of(pool->fd) > usage_held(usage);
	uint64_t now = clock_now();

	for (uint32_t i = 0; i < pool->cursors.count; i++)
		reclaim_chunk(pool, i, now, is_refilled);
	uint64_t taken = LOAD(usage->taken);

	STORE(usage->returned, taken - memory_of(pool->fd));
}

/* Cutting the file short would give a writer SIGBUS. */
uint64_t pool_remove(int folder, const char *name)
{
	AUTO_CLOSE int fd = runtime_open_file(folder, name, O_RDWR);
	uint64_t size = memory_of(fd);

	unlinkat(folder, name, 0);
	punch(fd, POOL_CATALOG_OFFSET, (size_t)lseek(fd, 0, SEEK_END));
	return size;
}
