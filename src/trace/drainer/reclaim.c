/*
 * A store to a page that has no memory raises SIGBUS when the file system is full. So a page is
 * freed only where no writer stores without first asking for memory again: anywhere in a free
 * chunk, and in a chunk that is being written, behind the cursor or beyond `write_bound`.
 *
 * The chunk is pinned meanwhile. A writer raises the bound and then checks for the pin, and the
 * drainer pins and then reads the bound, so at least one of them sees the other.
 */
#include "trace/drainer/reclaim.h"

#include <linux/falloc.h>

#include "base/file.h"
#include "trace/rundir.h"

static uint64_t memory_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : (uint64_t)status.st_blocks * S_BLKSIZE;
}

static void punch(int fd, size_t offset, size_t size)
{
	fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

/* How many of the chunk's first bytes no writer will touch before it is emptied. */
static uint32_t drained_size(const struct pool_reader *pool, uint32_t index, uint8_t state)
{
	const struct chunk_cursor *cursor = &pool->cursors.items[index];

	if (state == CHUNK_FREE)
		return pool->shape.chunk_size;
	if ((state != CHUNK_WRITING && state != CHUNK_PARKED) ||
	    LOAD(pool_reader_chunk(pool, index)->first_event) != cursor->first_event)
		return 0;
	return cursor->offset / SHARED_PAGE * SHARED_PAGE;
}

static bool has_memory_beyond_bound(const struct chunk *chunk, uint8_t state)
{
	return (state == CHUNK_WRITING || state == CHUNK_PARKED) &&
	       __atomic_load_n(&chunk->write_bound, __ATOMIC_SEQ_CST) < LOAD(chunk->backed);
}

/* Frees all but the pages between `drained` and the write bound; in a free chunk, all pages. */
static void punch_pinned(int fd, struct chunk *chunk, size_t start, uint32_t size, uint32_t drained)
{
	uint64_t write_bound =
		drained == size ? 0 : __atomic_load_n(&chunk->write_bound, __ATOMIC_SEQ_CST);

	STORE(chunk->hole, MIN(MAX(drained, LOAD(chunk->hole)), write_bound));
	if (write_bound < size) {
		STORE(chunk->backed, MIN(write_bound, LOAD(chunk->backed)));
		punch(fd, start + write_bound, size - write_bound);
	}
	if (drained && write_bound)
		punch(fd, start, drained);
}

static bool change_state(uint8_t *place, uint8_t from, uint8_t to)
{
	return __atomic_compare_exchange_n(place, &from, to, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_RELAXED);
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
			 has_memory_beyond_bound(chunk, state);

	if (!has_spare || opened_at + RECLAIM_INTERVAL > now ||
	    !change_state(place, state, state | CHUNK_PINNED))
		return;
	/* The chunk may have been filled and opened again before the pin. */
	cursor->reclaimed_size = drained_size(pool, index, state);
	punch_pinned(pool->fd, chunk, chunk_offset(pool->shape, index), pool->shape.chunk_size,
		     cursor->reclaimed_size);
	__atomic_and_fetch(place, (uint8_t)~CHUNK_PINNED, __ATOMIC_RELEASE);
}

void pool_reclaim(struct pool_reader *pool)
{
	struct usage *usage = &pool->header->usage;
	/* mlockall() fills the holes again, outside the budget. */
	bool is_refilled = memory_of(pool->fd) > usage_held(usage);
	uint64_t now = clock_now();

	for (uint32_t i = 0; i < pool->cursors.count; i++)
		reclaim_chunk(pool, i, now, is_refilled);
	uint64_t taken = LOAD(usage->taken);

	STORE(usage->returned, taken - memory_of(pool->fd));
}

/* The pins stay, so a thread that is in the middle of an event finishes it and no more. */
static void pin_and_punch_all(struct pool_reader *pool)
{
	for (uint32_t i = 0; i < MIN(LOAD(pool->header->used_count), MOST_CHUNKS); i++) {
		struct chunk *chunk = pool_reader_chunk(pool, i);
		uint8_t state = LOAD(pool->header->states[i]);

		if (state == CHUNK_OPENING ||
		    !change_state(&pool->header->states[i], state, state | CHUNK_PINNED))
			continue;
		uint64_t written = LOAD(chunk->progress) % PROGRESS_EVENT;

		punch_pinned(pool->fd, chunk, chunk_offset(pool->shape, i), pool->shape.chunk_size,
			     (state & ~CHUNK_PINNED) == CHUNK_WRITING
				     ? (uint32_t)(written / SHARED_PAGE * SHARED_PAGE)
				     : pool->shape.chunk_size);
	}
}

/* Punches holes, since truncating the file would give a writer SIGBUS. */
uint64_t pool_remove(int folder, const char *name)
{
	struct pool_reader *pool = pool_reader_create(folder, name, NULL);
	uint64_t size = pool ? memory_of(pool->fd) : 0;

	unlinkat(folder, name, 0);
	if (pool && !pool->is_abandoned)
		pin_and_punch_all(pool);
	pool_reader_destroy(pool);
	return size;
}
