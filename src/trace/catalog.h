/* Parses a traced program's catalog of event classes, whose layout is in common/protocol.h. */
#pragma once

#include <sonde/trace_abi.h>

#include "base/arena.h"
#include "base/cursor.h"

/* Takes the next entry from the catalog. At the end, the returned cursor has failed. */
struct cursor catalog_next_entry(struct cursor *catalog);
/* `event` borrows the entry's bytes. False if the entry is damaged. */
bool catalog_parse_entry(struct cursor entry, struct arena *arena, struct sonde_trace_event *event);

/* Whether the payload holds exactly one value for each of the fields. */
static inline bool payload_is_whole(const struct sonde_trace_field *field, struct cursor payload)
{
	for (; field->kind; field++) {
		if (field->flags & SONDE_FLAG_UNWRITTEN)
			continue;
		if (field->kind <= SONDE_KIND_FLOAT)
			cursor_bytes(&payload, field->size);
		else if (field->kind == SONDE_KIND_STRING)
			cursor_string(&payload);
		else if (field->kind == SONDE_KIND_ARRAY)
			cursor_bytes(&payload, (uint64_t)field->count * field->size);
		else
			cursor_bytes(&payload, (uint64_t)((__uint128_t)cursor_unsigned(
								  &payload, field->length_size) *
							  field->size % INT64_MAX));
	}
	return !payload.failed && !payload.left;
}
