/*
 * Packs events' filter operands (formats/ctf/operands.h) into a buffer. Each event has the id of
 * its operand list and the size of its operand values, both in LEB128, and then those values.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "model/strings.h"

struct timeline_operands {
	string_id list;
	struct span values;
};

static inline void timeline_append_operands(struct buffer *packed,
					    struct timeline_operands operands)
{
	buffer_append_uleb(packed, operands.list);
	buffer_append_uleb(packed, operands.values.size);
	buffer_append(packed, operands.values.data, operands.values.size);
}

/* Moves `place` past them. */
static inline struct timeline_operands timeline_read_operands(const struct buffer *packed,
							      uint64_t *place)
{
	struct cursor cursor = cursor_over(packed->data + *place, packed->size - *place);
	struct timeline_operands operands = { .list = (string_id)cursor_uleb(&cursor) };

	operands.values.size = cursor_uleb(&cursor);
	operands.values.data = cursor_bytes(&cursor, operands.values.size);
	*place = packed->size - cursor.left;
	return operands;
}
