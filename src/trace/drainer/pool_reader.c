#include "trace/drainer/pool_reader.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "trace/catalog.h"
#include "trace/rundir.h"

/* After so many damaged slices, a pool's events are only counted. */
#define MOST_DAMAGE 64

struct pool_name pool_name_parse(const char *name)
{
	bool is_hidden = *name == '.';
	uint64_t parts[3];

	name += is_hidden;
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		char *end = NULL;

		parts[i] = strtoull(name, &end, 16);
		name = end + (*end == '-');
	}
	return (struct pool_name){ parts[0], parts[1], parts[2] % CGROUP_SLOT_COUNT, is_hidden };
}

struct pool_reader *pool_reader_create(int folder, const char *name, struct channel_sink *sink)
{
	AUTO_CLOSE int fd = rundir_open_file(folder, name, O_RDWR);
	struct pool_header *header = file_map_shared(fd, POOL_CATALOG_OFFSET);

	if (!header)
		return NULL;
	struct pool_reader *pool = NEW(struct pool_reader);

	*pool = (struct pool_reader){ string_copy(name),
				      folder,
				      file_take(&fd),
				      sink,
				      header,
				      .shape = { LOAD(header->shape.chunk_size),
						 LOAD(header->shape.catalog_room) } };
	pool->is_abandoned = rundir_is_abandoned(pool->fd);
	if (header->magic == POOL_MAGIC && pool->shape.chunk_size <= LARGEST_CHUNK)
		return pool;
	pool_reader_destroy(pool);
	return NULL;
}

void pool_reader_destroy(struct pool_reader *pool)
{
	if (!pool)
		return;
	munmap(pool->header, POOL_CATALOG_OFFSET);
	file_close(&pool->fd);
	vector_deinit(&pool->cursors);
	vector_deinit(&pool->events);
	arena_deinit(&pool->arena);
	free(pool->name);
	free(pool);
}

/* count - other, for event counts that wrap round; 0 if `count` is behind. */
static uint64_t events_ahead(uint64_t count, uint64_t other)
{
	uint64_t difference = (count - other) & EVENT_COUNT_MASK;

	return difference <= EVENT_COUNT_MASK / 2 ? difference : 0;
}

void pool_reader_set_thread(const struct pool_reader *pool, struct chunk_cursor *cursor,
			    const struct thread_record *thread)
{
	cursor->thread = *thread;
	thread_contexts_init(
		&cursor->contexts, &pool->sink->contexts,
		(struct context_source){ pool->header->pid, thread, pool->header->namespaces },
		pool->fd);
}

void pool_reader_count_unusable(struct pool_reader *pool, uint64_t count)
{
	pool->sink->lost[LOAD(pool->header->lacks_catalog) ? LOSS_FILE_SYSTEM : LOSS_DAMAGED] +=
		count;
	ctf_channel_count_lost(pool->sink->channel, pool->last_cpu, count);
}

/* The events were written no earlier than the last poll that left the chunk with nothing unread. */
static void count_overwritten(struct pool_reader *pool, struct chunk_cursor *cursor, uint64_t count,
			      uint64_t reopened_at)
{
	uint64_t since = cursor->unread_since ? cursor->unread_since : pool->polled_at;

	channel_sink_count_lost(
		pool->sink, LOAD(pool->header->overwrite_cause),
		(struct loss){ count, MAX(since, LOAD(pool->header->created_at)), reopened_at });
	cursor->seen += count;
}

static void poll_chunk(struct pool_reader *pool, uint32_t index, chunk_slice_vector *slices)
{
	struct chunk_cursor *cursor = &pool->cursors.items[index];
	const struct chunk *chunk = pool_reader_chunk(pool, index);
	uint64_t progress = LOAD(chunk->progress);
	uint64_t first_event = LOAD(chunk->first_event);
	uint64_t opened_at = LOAD(chunk->opened_at);
	uint32_t end = (uint32_t)MIN(progress % PROGRESS_EVENT, pool->shape.chunk_size);

	if (first_event != cursor->first_event) {
		count_overwritten(pool, cursor, events_ahead(first_event, cursor->seen), opened_at);
		cursor->first_event = first_event;
		cursor->offset = 0;
	}
	uint64_t count = events_ahead(progress >> PROGRESS_BYTE_BITS, cursor->seen);

	if (pool->damage_count >= MOST_DAMAGE) {
		pool_reader_count_unusable(pool, count);
		cursor->seen += count;
		return;
	}
	if (!count)
		return;
	/* No pool can jump the queue by claiming records older than its last poll. */
	if (!cursor->unread_since)
		cursor->unread_since = MAX(opened_at, pool->polled_at);
	vector_push(slices, { cursor->unread_since, pool, index, end - MIN(end, cursor->offset),
			      .progress = progress });
	pool->has_backlog = true;
}

/* An event is in the catalog before it is written, so call this after polling the chunks. */
static void read_catalog(struct pool_reader *pool)
{
	uint32_t size = LOAD(pool->header->catalog_size);

	if (size <= pool->catalog_size || size > LARGEST_CATALOG)
		return;
	size_t added = size - pool->catalog_size;
	void *copy = arena_allocate(&pool->arena, added);
	ssize_t copied =
		pread(pool->fd, copy, added, (off_t)(POOL_CATALOG_OFFSET + pool->catalog_size));
	struct cursor catalog = cursor_over(copy, (size_t)MAX(copied, 0));

	for (struct cursor entry;
	     pool->events.count < MOST_EVENTS && !(entry = catalog_next_entry(&catalog)).failed;)
		vector_push(&pool->events, { .entry = entry });
	pool->catalog_size = size;
}

void pool_reader_poll(struct pool_reader *pool, chunk_slice_vector *slices)
{
	uint64_t now = clock_now();
	uint32_t used = LOAD(pool->header->used_count);

	while (pool->cursors.count < MIN(used, MOST_CHUNKS))
		vector_push(&pool->cursors, { 0 });
	pool->has_backlog = false;
	for (uint32_t i = 0; i < pool->cursors.count; i++)
		poll_chunk(pool, i, slices);
	pool->polled_at = now;
	read_catalog(pool);
}

bool chunk_slice_copy(struct chunk_slice *slice, void *memory)
{
	struct pool_reader *pool = slice->pool;
	struct chunk_cursor *cursor = &pool->cursors.items[slice->chunk];
	ssize_t size = pread(pool->fd, memory, slice->size,
			     (off_t)(chunk_offset(pool->shape, slice->chunk) + cursor->offset));

	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (LOAD(pool_reader_chunk(pool, slice->chunk)->first_event) != cursor->first_event)
		return false;
	slice->records = cursor_over(memory, (size_t)MAX(size, 0));
	slice->left = events_ahead(slice->progress >> PROGRESS_BYTE_BITS, cursor->seen);
	cursor->seen += slice->left;
	cursor->offset += slice->size;
	cursor->unread_since = 0;
	return true;
}

void pool_reader_release(struct pool_reader *pool)
{
	for (uint32_t i = 0; i < pool->cursors.count; i++) {
		struct chunk_cursor *cursor = &pool->cursors.items[i];
		uint8_t state = LOAD(pool->header->states[i]);

		/* A drainer has died while it held the pin. */
		if (state & CHUNK_PINNED)
			__atomic_and_fetch(&pool->header->states[i], (uint8_t)~CHUNK_PINNED,
					   __ATOMIC_RELEASE);
		if (state != CHUNK_FULL ||
		    events_ahead(LOAD(pool_reader_chunk(pool, i)->progress) >> PROGRESS_BYTE_BITS,
				 cursor->seen))
			continue;
		if (__atomic_compare_exchange_n(&pool->header->states[i], &state, CHUNK_FREE, false,
						__ATOMIC_RELEASE, __ATOMIC_RELAXED))
			cursor->offset = 0;
	}
}
