/*
 * Takes records out of one process's pool.
 *
 * The process may be another user's, and may scribble anywhere. So records are copied before they
 * are looked at, and what cannot be used is counted as lost.
 */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "trace/drainer/channel_sink.h"

/* How far one chunk has been read. */
struct chunk_cursor {
	uint64_t seen; /* events that are kept or counted as lost, as the chunk counts */
	uint64_t first_event;
	uint64_t waits_since; /* its unread records; 0 if it has none */
	uint32_t offset;      /* 0 once it has been handed back */
	uint32_t reclaimed_size;
	uint64_t reclaimed_since; /* when the chunk was opened, as of that */
	struct thread_record thread;
	struct thread_contexts contexts;
};

struct pool_event {
	struct cursor entry;
	const struct sonde_trace_field
		*fields; /* NULL until it is first met, and if it is unusable */
	enum {
		SHAPE_ANY,
		SHAPE_NUMBERS,
		SHAPE_LAST_IS_STRING
	} shape;
	size_t fixed_size; /* of the numbers at its start */
	uint16_t id;
	bool was_met;
};

struct pool_reader {
	char *name;
	int folder; /* borrowed */
	int fd;
	struct channel_sink *sink;
	struct pool_header *header;
	struct pool_shape shape;
	uint32_t catalog_size;
	uint64_t surveyed_at;
	uint32_t damage_count;
	uint32_t last_cpu;
	bool is_abandoned;
	bool has_backlog;
	VECTOR(struct chunk_cursor) cursors;
	VECTOR(struct pool_event) events;
	struct arena arena;
};

/* New records in one chunk. */
struct stretch {
	uint64_t waits_since;
	struct pool_reader *pool;
	uint32_t chunk;
	uint32_t size;
	uint64_t progress;
	/* Once they are copied: */
	struct cursor records;
	uint64_t left; /* of its events */
	struct record_header next;
};

typedef VECTOR(struct stretch) stretch_vector;

/* What the name of a pool's file says. */
struct pool_name {
	uint64_t author;
	uint64_t channel;
	uint64_t cgroup_slot;
	bool is_hidden; /* it is being made, or its program died while it was */
};

struct pool_name pool_name_parse(const char *name);

/* NULL if it is no pool. */
struct pool_reader *pool_reader_create(int folder, const char *name, struct channel_sink *sink);
void pool_reader_destroy(struct pool_reader *pool);

static inline struct chunk *pool_reader_chunk(const struct pool_reader *pool, size_t index)
{
	return (struct chunk *)((char *)pool->header + POOL_CHUNKS_OFFSET) + index;
}

/* For the records from the cursor on. */
void pool_reader_set_thread(const struct pool_reader *pool, struct chunk_cursor *cursor,
			    const struct thread_record *thread);
void pool_reader_count_unusable(struct pool_reader *pool, uint64_t count);
/* Appends its stretches, and counts what has been lost. */
void pool_reader_survey(struct pool_reader *pool, stretch_vector *stretches);
/* Into `size` bytes of memory, with SPARE_BYTES after them. False if it has been overwritten
 * meanwhile. */
bool stretch_copy(struct stretch *stretch, void *memory);
/* Sets `next` to the next event's header. False at the end. */
bool stretch_advance(struct stretch *stretch);
/* Writes that event, whose time is given, and those after it up to `last_time`. False at the end.
 */
bool stretch_write_until(struct stretch *stretch, struct cycle_clock *clock, int64_t *time,
			 int64_t last_time);
/* Hands back the chunks that are full and read. */
void pool_reader_release(struct pool_reader *pool);
