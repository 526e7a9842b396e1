/*
 * Reads the records in one process's pool.
 *
 * The process may be another user's, and may write anywhere in the pool. So records are copied
 * before they are checked, and what cannot be used is counted as lost.
 */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "trace/drainer/channel_sink.h"

/* How far one chunk has been read. */
struct chunk_cursor {
	uint64_t seen; /* the chunk's event count, as far as events are kept or counted as lost */
	uint64_t first_event;
	uint64_t unread_since; /* since when the chunk has had unread records; 0 if it has none */
	uint32_t offset;       /* 0 once the chunk has been released */
	uint32_t reclaimed_size;
	uint64_t reclaimed_since; /* the chunk's opened_at, when reclaimed_size was set */
	struct thread_record thread;
	struct thread_contexts contexts;
};

struct pool_event {
	struct cursor entry;
	const struct sonde_trace_field
		*fields; /* NULL before the class's first event, or if it is unusable */
	enum {
		SHAPE_ANY,
		SHAPE_NUMBERS,
		SHAPE_LAST_IS_STRING
	} shape;
	size_t fixed_size; /* of the numbers at the payload's start */
	uint16_t id;
	bool is_parsed;
};

struct pool_reader {
	char *name;
	int folder; /* borrowed */
	int fd;
	struct channel_sink *sink;
	struct pool_header *header;
	struct pool_shape shape;
	uint32_t catalog_size;
	uint64_t polled_at;
	uint32_t damage_count;
	uint32_t last_cpu;
	bool is_abandoned;
	bool has_backlog;
	VECTOR(struct chunk_cursor) cursors;
	VECTOR(struct pool_event) events;
	struct arena arena;
};

/* The unread records of one chunk. */
struct chunk_slice {
	uint64_t unread_since;
	struct pool_reader *pool;
	uint32_t chunk;
	uint32_t size;
	uint64_t progress;
	/* Set by chunk_slice_copy(): */
	struct cursor records;
	uint64_t left; /* events not yet written */
	struct record_header next;
};

typedef VECTOR(struct chunk_slice) chunk_slice_vector;

/* The parts of a pool's file name. */
struct pool_name {
	uint64_t owner;
	uint64_t channel;
	uint64_t cgroup_slot;
	bool is_hidden; /* the pool is being made, or its program died meanwhile */
};

struct pool_name pool_name_parse(const char *name);

/* NULL if the file is no pool. */
struct pool_reader *pool_reader_create(int folder, const char *name, struct channel_sink *sink);
void pool_reader_destroy(struct pool_reader *pool);

static inline struct chunk *pool_reader_chunk(const struct pool_reader *pool, size_t index)
{
	return (struct chunk *)((char *)pool->header + POOL_CHUNKS_OFFSET) + index;
}

/* Sets the thread that wrote the records from the cursor on. */
void pool_reader_set_thread(const struct pool_reader *pool, struct chunk_cursor *cursor,
			    const struct thread_record *thread);
void pool_reader_count_unusable(struct pool_reader *pool, uint64_t count);
/* Appends a slice for each chunk that has unread records, and counts overwritten events. */
void pool_reader_poll(struct pool_reader *pool, chunk_slice_vector *slices);
/*
 * Copies the records into `memory`, which has the slice's size and SPARE_BYTES more. False if the
 * chunk has been overwritten meanwhile.
 */
bool chunk_slice_copy(struct chunk_slice *slice, void *memory);
/* Sets `next` to the next event's header. False at the end. */
bool chunk_slice_advance(struct chunk_slice *slice);
/*
 * Writes the next event, whose time is `*time`, and those after it up to `last_time`. False at the
 * slice's end.
 */
bool chunk_slice_write_until(struct chunk_slice *slice, struct cycle_clock *clock, int64_t *time,
			     int64_t last_time);
/* Frees the chunks that are full and read, for writers to claim again. */
void pool_reader_release(struct pool_reader *pool);
