/*
 * Takes records out of one process's pool.
 *
 * The process may be another user's, and may scribble anywhere. So records are copied before they
 * are looked at, and what cannot be used is counted as lost.
 */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "formats/ctf/writer.h"
#include "session/contexts.h"

/* Where one channel's events go. */
struct sink {
	uint64_t id;
	struct ctf_channel *channel;
	struct context_set contexts;
};

/* How far one chunk has been read. */
struct chunk_cursor {
	uint64_t seen; /* events that are kept or counted as lost, as the chunk counts */
	uint64_t first_event;
	uint64_t waits_since; /* its unread records; 0 if it has none */
	uint32_t offset;      /* 0 with events seen, after a drainer's death */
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
	const struct sink *sink;
	struct pool_header *header;
	uint32_t chunk_size;
	uint32_t catalog_size;
	uint64_t lost; /* that have been passed on */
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
	uint64_t left;	  /* of its events */
	uint64_t repeats; /* at its start, which an earlier drainer has taken */
	struct record_header next;
};

typedef VECTOR(struct stretch) stretch_vector;

/* NULL if it is no pool. */
struct pool_reader *pool_reader_create(int folder, const char *name, const struct sink *sink);
void pool_reader_destroy(struct pool_reader *pool);
/* Deletes it and frees its memory, even if its process still has it mapped. */
void pool_remove(int folder, const char *name);

void pool_reader_count_lost(struct pool_reader *pool, uint64_t count);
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
