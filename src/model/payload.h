/*
 * What a sample holds besides its stack: a data address, and a tracepoint's record.
 *
 * Nearly every payload differs from all others, so none is interned. It holds no id either, and
 * passes through a sink with its sample.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"

/* The spans are borrowed. */
struct sample_payload {
	bool has_address;
	uint64_t address; /* PERF_SAMPLE_ADDR */
	/* PERF_SAMPLE_RAW, laid out as the event's format says. With no format, it is text. */
	struct span raw;
	struct span pointer_targets; /* see payload_add_pointer_target() */
};

/* What a kernel address in a tracepoint's record points to. */
struct pointer_target {
	uint64_t address;
	uint64_t offset; /* from the start of its symbol */
	bool is_string;	 /* so `text` is its contents, and not a symbol's name */
	const char *text;
};

static inline bool payload_is_empty(const struct sample_payload *payload)
{
	return !payload->has_address && !payload->raw.size;
}

void payload_add_pointer_target(struct buffer *pointer_targets,
				struct pointer_target pointer_target);
/* Returns false after the last pointer target. */
bool payload_take_pointer_target(struct cursor *pointer_targets,
				 struct pointer_target *pointer_target);

/* Appends the payload as a recording stores it. */
void payload_encode(const struct sample_payload *payload, struct buffer *out);
struct sample_payload payload_decode(struct cursor *bytes);

/* In the copy, a zero byte follows `raw`. */
const struct sample_payload *payload_copy(const struct sample_payload *payload,
					  struct arena *arena);
