#include "trace/chunks.h"

#include <sys/mman.h>

#include "common/payload.h"

#define THREAD_RECORD_SIZE (sizeof(struct record_header) + sizeof(struct thread_record))
#define NO_CHUNK UINT32_MAX
/* A thread that goes quiet keeps about this much memory, and the drainer reclaims the rest. */
#define BOUND_STEP (2 * SHARED_PAGE)

struct request {
	size_t size;	       /* with the thread record and PAYLOAD_SLACK */
	uint32_t chunk_count;  /* how many chunks the writer may choose from */
	bool has_filled_chunk; /* so the writer is likely to fill the next one too */
};

static bool claim(struct pool *pool, uint32_t index, uint8_t state)
{
	return __atomic_compare_exchange_n(&pool->header->states[index], &state, CHUNK_OPENING,
					   false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* The XOR keeps CHUNK_PINNED, which the drainer may have set. */
static void close_chunk(struct writer *writer, enum chunk_state state)
{
	if (writer->chunk)
		__atomic_xor_fetch(writer->state, CHUNK_WRITING ^ state, __ATOMIC_RELEASE);
	writer->chunk = NULL;
	writer->cursor = writer->limit = NULL;
}

void writer_park(struct writer *writer)
{
	close_chunk(writer, CHUNK_PARKED);
}

bool pool_has_full_chunk(const struct pool *pool)
{
	for (uint32_t i = 0; i < LOAD(pool->ready_count); i++) {
		if (LOAD(pool->header->states[i]) == CHUNK_FULL)
			return true;
	}
	return false;
}

/* As with a seqlock: if first_event is unchanged after the drainer's copy, the copy is good. */
static void empty(struct chunk *chunk)
{
	uint64_t events = LOAD(chunk->progress) >> PROGRESS_BYTE_BITS;

	__atomic_exchange_n(&chunk->first_event, events, __ATOMIC_SEQ_CST);
	STORE(chunk->progress, events << PROGRESS_BYTE_BITS);
}

/* Memory beyond a hole is of no use to a chunk that starts anew, and would stay charged. */
static void close_hole(struct writer *writer)
{
	uint64_t hole = LOAD(writer->chunk->hole);
	size_t whole = writer->pool->channel.chunk_size;

	if (!hole)
		return;
	if (!madvise(writer->data, whole, MADV_REMOVE))
		budget_refund(
			&writer->pool->budget,
			saturating_subtract(smaller(LOAD(writer->chunk->backed), whole), hole));
	STORE(writer->chunk->backed, 0);
	STORE(writer->chunk->hole, 0);
}

/* False if the drainer has the chunk pinned, and so may not have seen the new bound. */
static bool set_write_bound(struct writer *writer, size_t write_bound)
{
	__atomic_store_n(&writer->chunk->write_bound, write_bound, __ATOMIC_SEQ_CST);
	return !(__atomic_load_n(writer->state, __ATOMIC_SEQ_CST) & CHUNK_PINNED);
}

static size_t needed_for(const struct writer *writer, size_t size)
{
	return (size_t)(writer->cursor - writer->data) + size;
}

bool writer_raise_bound(struct writer *writer, uint64_t size)
{
	if (!writer->chunk)
		return false;
	size_t needed = needed_for(writer, size + PAYLOAD_SLACK);
	size_t write_bound = whole_pages(needed) + BOUND_STEP;

	if (!set_write_bound(writer, write_bound))
		return false;
	write_bound = smaller(write_bound, smaller(LOAD(writer->chunk->backed),
						   writer->pool->channel.chunk_size));
	if (write_bound < needed)
		return false;
	writer->limit = writer->data + write_bound - PAYLOAD_SLACK;
	return true;
}

/* Backs more of the chunk, in growing steps, so a thread that writes little holds little memory. */
static enum loss_cause extend(struct writer *writer, size_t size, bool has_filled_chunk)
{
	size_t whole = writer->pool->channel.chunk_size;
	size_t needed = needed_for(writer, size);

	if (needed > whole || !set_write_bound(writer, whole))
		return LOSS_BUFFER_FULL;
	size_t backed = whole_pages(smaller(LOAD(writer->chunk->backed), whole));
	enum loss_cause cause =
		pool_populate(writer->pool, writer->data, &backed, needed,
			      has_filled_chunk ? whole : smaller(2 * needed, whole));
	size_t write_bound = smaller(whole_pages(needed) + BOUND_STEP, backed);

	if (cause)
		return cause;
	STORE(writer->chunk->backed, backed);
	STORE(writer->chunk->write_bound, write_bound);
	writer->limit = writer->data + write_bound - PAYLOAD_SLACK;
	return LOSS_NONE;
}

/* Opens a chunk that has just been claimed from `state`, or releases it if it has no room. */
static enum loss_cause open_chunk(struct writer *writer, uint32_t index, uint8_t state,
				  struct request request)
{
	struct pool *pool = writer->pool;
	enum loss_cause cause = pool_prepare(pool, index);

	if (cause) {
		STORE(pool->header->states[index], state);
		return cause;
	}
	struct chunk *chunk = writer->chunk = &pool_chunks(pool)[index];

	writer->data = pool_data(pool, index);
	writer->state = &pool->header->states[index];
	if (state != CHUNK_PARKED) {
		empty(chunk);
		close_hole(writer);
	}
	uint64_t progress = LOAD(chunk->progress);

	STORE(*writer->state, CHUNK_WRITING);
	writer->cursor = writer->data + progress % PROGRESS_EVENT;
	writer->progress = progress - (uintptr_t)writer->cursor;
	cause = extend(writer, request.size, request.has_filled_chunk);
	/* A refused free chunk keeps its age, to be reclaimed. A full one is overwritten last. */
	if (state == CHUNK_FULL || (state == CHUNK_FREE && !cause))
		STORE(chunk->opened_at, monotonic_time());
	if (cause)
		close_chunk(writer, state == CHUNK_FREE ? CHUNK_FREE : CHUNK_FULL);
	return cause;
}

static bool has_memory_for(const struct pool *pool, uint32_t index, size_t size)
{
	const struct chunk *chunk = &pool_chunks(pool)[index];

	return index < LOAD(pool->ready_count) && LOAD(chunk->backed) >= size && !LOAD(chunk->hole);
}

/* Opens the lowest free or parked chunk, so most of a well-drained pool needs no memory. */
static enum loss_cause open_idle(struct writer *writer, struct request request)
{
	struct pool *pool = writer->pool;
	enum loss_cause refusal = LOSS_BUFFER_FULL;

	for (uint32_t i = 0; i < request.chunk_count; i++) {
		uint8_t state = __atomic_load_n(&pool->header->states[i], __ATOMIC_RELAXED);

		if ((state != CHUNK_FREE && state != CHUNK_PARKED) ||
		    (refusal != LOSS_BUFFER_FULL && !has_memory_for(pool, i, request.size)) ||
		    !claim(pool, i, state))
			continue;
		enum loss_cause cause = open_chunk(writer, i, state, request);

		if (!cause)
			return LOSS_NONE;
		refusal = cause == LOSS_BUFFER_FULL ? refusal : cause;
	}
	return refusal;
}

static uint32_t claim_oldest(struct pool *pool)
{
	uint32_t oldest;

	do {
		uint64_t earliest = UINT64_MAX;

		oldest = NO_CHUNK;
		for (uint32_t i = 0; i < LOAD(pool->ready_count); i++) {
			if (LOAD(pool->header->states[i]) == CHUNK_FULL &&
			    LOAD(pool_chunks(pool)[i].opened_at) < earliest) {
				earliest = LOAD(pool_chunks(pool)[i].opened_at);
				oldest = i;
			}
		}
	} while (oldest != NO_CHUNK && !claim(pool, oldest, CHUNK_FULL));
	return oldest;
}

static enum loss_cause open_another(struct writer *writer, struct request request)
{
	struct pool *pool = writer->pool;
	enum loss_cause cause = open_idle(writer, request);
	uint32_t oldest =
		cause && pool->channel.when_full == FULL_OVERWRITES ? claim_oldest(pool) : NO_CHUNK;

	if (oldest == NO_CHUNK)
		return cause;
	STORE(pool->header->overwrite_cause, cause);
	return open_chunk(writer, oldest, CHUNK_FULL, request);
}

enum loss_cause writer_make_room(struct writer *writer, uint64_t size,
				 const struct thread_record *thread, uint32_t thread_count)
{
	const struct pool *pool = writer->pool;
	const struct record_header header = { .size = THREAD_RECORD_SIZE, .event = THREAD_RECORD };
	const struct request request = {
		THREAD_RECORD_SIZE + size + PAYLOAD_SLACK,
		(uint32_t)smaller(pool->channel.chunk_count + thread_count, pool->chunk_count),
		writer->chunk,
	};

	if (request.size > pool->channel.chunk_size)
		return LOSS_TOO_LARGE;
	if (writer->chunk && !extend(writer, size + PAYLOAD_SLACK, false))
		return LOSS_NONE;
	close_chunk(writer, CHUNK_FULL);
	enum loss_cause cause = open_another(writer, request);

	if (cause)
		return cause;
	memcpy(writer->cursor, &header, sizeof(header));
	memcpy(writer->cursor + sizeof(header), thread, sizeof(*thread));
	writer->cursor += THREAD_RECORD_SIZE;
	return LOSS_NONE;
}
