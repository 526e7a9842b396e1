/* Writes the fields of protocol buffers. */
#pragma once

#include <string.h>

#include "base/buffer.h"

enum wire_type {
	WIRE_NUMBER = 0,
	WIRE_64_BITS = 1,
	WIRE_BYTES = 2,
	WIRE_32_BITS = 5
};

static inline void protobuf_put_number(struct buffer *out, unsigned field, uint64_t value)
{
	buffer_append_uleb(out, field << 3 | WIRE_NUMBER);
	buffer_append_uleb(out, value);
}

static inline void protobuf_put_bytes(struct buffer *out, unsigned field, const char *bytes,
				      size_t size)
{
	buffer_append_uleb(out, field << 3 | WIRE_BYTES);
	buffer_append_uleb(out, size);
	buffer_append(out, bytes, size);
}

static inline void protobuf_put_text(struct buffer *out, unsigned field, const char *text)
{
	protobuf_put_bytes(out, field, text, strlen(text));
}

/* Empties `part`, so that it can hold the next submessage. */
static inline void protobuf_put_part(struct buffer *out, unsigned field, struct buffer *part)
{
	protobuf_put_bytes(out, field, buffer_text(part), part->size);
	part->size = 0;
}
