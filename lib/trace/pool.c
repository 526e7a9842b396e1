#include "trace/pool.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/payload.h"
#include "trace/catalog.h"
#include "trace/folder.h"

#define THREAD_RECORD_SIZE (sizeof(struct record_header) + sizeof(struct thread_record))
#define NO_CHUNK UINT32_MAX

static size_t size_of(const struct pool *pool)
{
	return POOL_DATA_OFFSET + (size_t)pool->chunk_count * pool->channel.chunk_size;
}

static struct chunk *chunks_of(const struct pool *pool)
{
	return (struct chunk *)((char *)pool->header + POOL_CHUNKS_OFFSET);
}

static uint8_t *data_of(const struct pool *pool, const struct chunk *chunk)
{
	return (uint8_t *)pool->header + POOL_DATA_OFFSET +
	       (size_t)(chunk - chunks_of(pool)) * pool->channel.chunk_size;
}

static void note_namespaces(struct pool_header *header)
{
	static const char *const names[] = { NAMESPACE_NAMES };
	char path[FILE_NAME_SIZE];
	struct stat status;

	for (size_t i = 0; i < NAMESPACE_COUNT; i++) {
		stpcpy(stpcpy(path, "/proc/self/ns/"), names[i]);
		header->namespaces[i] = stat(path, &status) ? 0 : status.st_ino;
	}
}

static bool create_file(struct pool *pool, enum author author)
{
	char prefix[FILE_NAME_SIZE];
	struct new_file file;

	stpcpy(put_number(stpcpy(put_number(prefix, author, 10), "-"), pool->channel.id, 16), "-");
	pool->header = new_file_init(&file, POOL_FOLDER, prefix, size_of(pool))
			       ? reserve(file.fd, size_of(pool))
			       : NULL;
	bool is_made = pool->header && !madvise(pool->header, size_of(pool), MADV_DONTFORK) &&
		       back(pool->header, offsetof(struct pool_header, states) + pool->chunk_count);

	if (is_made) {
		madvise(pool->header, size_of(pool), MADV_DONTDUMP);
		pool->header->magic = POOL_MAGIC;
		pool->header->pid = getpid();
		pool->header->chunk_size = pool->channel.chunk_size;
		pool->header->chunk_count = pool->chunk_count;
		if (pool->channel.has_namespaces)
			note_namespaces(pool->header);
		is_made = new_file_publish(&file);
	}
	if (!is_made && pool->header)
		munmap(pool->header, size_of(pool));
	new_file_deinit(&file);
	return is_made;
}

/* Under a limit on addresses or file sizes it takes fewer chunks, or none and only counts. */
bool pool_init(struct pool *pool, const struct plan_channel *channel, enum author author)
{
	*pool = (struct pool){ .channel = *channel,
			       .chunk_count = channel->chunk_count + THREAD_CHUNKS };
	while (!create_file(pool, author)) {
		if (!pool->chunk_count)
			return false;
		pool->chunk_count /= 8;
	}
	pool->users = 1;
	pool_update_catalog(pool);
	return true;
}

void pool_drop_user(struct pool *pool)
{
	if (!--pool->users)
		munmap(pool->header, size_of(pool));
}

void pool_update_catalog(struct pool *pool)
{
	uint8_t *copy = (uint8_t *)pool->header + POOL_CATALOG_OFFSET;

	if (pool->catalog_size == catalog.size ||
	    !back_up_to(copy, &pool->catalog_backed, catalog.size))
		return;
	memcpy(copy + pool->catalog_size, catalog.bytes + pool->catalog_size,
	       catalog.size - pool->catalog_size);
	pool->catalog_size = catalog.size;
	STORE(pool->header->catalog_size, (uint32_t)catalog.size);
}

void pool_count_lost(struct pool *pool, uint64_t count)
{
	__atomic_add_fetch(&pool->header->lost, count, __ATOMIC_RELAXED);
}

static bool claim(struct pool *pool, uint32_t index, uint8_t state)
{
	return __atomic_compare_exchange_n(&pool->header->states[index], &state, CHUNK_WRITING,
					   false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static void close_chunk(struct writer *writer, enum chunk_state state)
{
	if (writer->chunk)
		STORE(writer->pool->header->states[writer->chunk - chunks_of(writer->pool)], state);
	writer->chunk = NULL;
	writer->cursor = writer->limit = NULL;
}

void writer_park(struct writer *writer)
{
	close_chunk(writer, CHUNK_PARKED);
}

/* The lowest, so that a drainer that keeps up leaves most of the pool without memory. */
static uint32_t claim_idle(struct pool *pool, uint32_t count, uint8_t *state)
{
	for (uint32_t i = 0; i < count; i++) {
		*state = __atomic_load_n(&pool->header->states[i], __ATOMIC_RELAXED);
		if ((*state == CHUNK_FREE || *state == CHUNK_PARKED) && claim(pool, i, *state))
			return i;
	}
	return NO_CHUNK;
}

static uint32_t claim_oldest(struct pool *pool, uint32_t count)
{
	uint32_t oldest;

	do {
		uint64_t earliest = UINT64_MAX;

		oldest = NO_CHUNK;
		for (uint32_t i = 0; i < count; i++) {
			if (LOAD(pool->header->states[i]) == CHUNK_FULL &&
			    LOAD(chunks_of(pool)[i].opened_at) < earliest) {
				earliest = LOAD(chunks_of(pool)[i].opened_at);
				oldest = i;
			}
		}
	} while (oldest != NO_CHUNK && !claim(pool, oldest, CHUNK_FULL));
	return oldest;
}

/* The drainer looks at every chunk below the count, so those need memory first. */
static bool count_as_used(struct pool *pool, uint32_t index)
{
	uint32_t used = LOAD(pool->header->used_count);

	if (index >= used &&
	    !back(chunks_of(pool) + used, (index + 1 - used) * sizeof(struct chunk)))
		return false;
	while (index >= used &&
	       !__atomic_compare_exchange_n(&pool->header->used_count, &used, index + 1, false,
					    __ATOMIC_RELEASE, __ATOMIC_ACQUIRE))
		continue;
	return true;
}

/* A reader that finds the first event unchanged after its copy knows that the copy is good. */
static void empty(struct chunk *chunk)
{
	uint64_t events = LOAD(chunk->progress) >> PROGRESS_BYTE_BITS;

	STORE(chunk->opened_at, monotonic_time());
	__atomic_exchange_n(&chunk->first_event, events, __ATOMIC_SEQ_CST);
	STORE(chunk->progress, events << PROGRESS_BYTE_BITS);
}

static bool open_chunk(struct writer *writer, uint32_t thread_count)
{
	struct pool *pool = writer->pool;
	uint32_t allowed = pool->channel.chunk_count + thread_count;
	uint32_t count = allowed < pool->chunk_count ? allowed : pool->chunk_count;
	uint8_t state = CHUNK_FULL;
	uint32_t index = claim_idle(pool, count, &state);

	if (index == NO_CHUNK && pool->channel.when_full == FULL_OVERWRITES) {
		index = claim_oldest(pool, count);
		state = CHUNK_FULL;
	}
	if (index == NO_CHUNK)
		return false;
	if (!count_as_used(pool, index)) {
		STORE(pool->header->states[index], state);
		return false;
	}
	struct chunk *chunk = writer->chunk = &chunks_of(pool)[index];

	if (state != CHUNK_PARKED)
		empty(chunk);
	uint64_t progress = LOAD(chunk->progress);

	writer->cursor = data_of(pool, chunk) + progress % PROGRESS_EVENT;
	writer->progress = progress - (uintptr_t)writer->cursor;
	return true;
}

static size_t used_by(const struct writer *writer)
{
	return (size_t)(writer->cursor - data_of(writer->pool, writer->chunk));
}

static bool could_hold(const struct writer *writer, uint64_t size)
{
	return used_by(writer) + size + PAYLOAD_SLACK <= writer->pool->channel.chunk_size;
}

/* Memory comes in growing steps, so a thread that writes little holds little. */
static bool extend(struct writer *writer, uint64_t size, bool is_hasty)
{
	size_t whole = writer->pool->channel.chunk_size;
	size_t backed = writer->chunk->backed;
	size_t needed = used_by(writer) + size + PAYLOAD_SLACK;
	size_t wanted = is_hasty || 2 * needed > whole ? whole : 2 * needed;
	uint8_t *data = data_of(writer->pool, writer->chunk);

	if (backed < needed && !back_up_to(data, &backed, wanted))
		return false;
	writer->chunk->backed = backed;
	writer->limit = data + (backed < whole ? backed : whole) - PAYLOAD_SLACK;
	return true;
}

enum room writer_make_room(struct writer *writer, uint64_t size, const struct thread_record *thread,
			   uint32_t thread_count)
{
	const struct record_header header = { .size = THREAD_RECORD_SIZE, .event = THREAD_RECORD };
	bool has_filled_one = writer->chunk;

	if (size + THREAD_RECORD_SIZE + PAYLOAD_SLACK > writer->pool->channel.chunk_size ||
	    !writer->pool->chunk_count)
		return ROOM_NEVER;
	if (writer->chunk && could_hold(writer, size) && extend(writer, size, false))
		return ROOM_MADE;
	do {
		close_chunk(writer, CHUNK_FULL);
		if (!open_chunk(writer, thread_count))
			return ROOM_LATER;
	} while (!could_hold(writer, THREAD_RECORD_SIZE + size));
	if (!extend(writer, THREAD_RECORD_SIZE + size, has_filled_one)) {
		close_chunk(writer, used_by(writer) ? CHUNK_FULL : CHUNK_FREE);
		return ROOM_LATER;
	}
	memcpy(writer->cursor, &header, sizeof(header));
	memcpy(writer->cursor + sizeof(header), thread, sizeof(*thread));
	writer->cursor += THREAD_RECORD_SIZE;
	return ROOM_MADE;
}
