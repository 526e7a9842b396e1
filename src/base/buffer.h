/* A growing buffer of bytes or text. All zeroes is an empty buffer. */
#pragma once

#include "base/common.h"

struct buffer {
	char *data;
	size_t size;
	size_t capacity;
};

void buffer_deinit(struct buffer *buffer);
#define LOCAL_BUFFER(name) CLEANUP(buffer_deinit) struct buffer name = { 0 }

/* Room for `size` more bytes. The caller fills it, then adds what it used to buffer->size. */
char *buffer_room(struct buffer *buffer, size_t size);
/* The contents as a terminated string, valid until the next change. */
char *buffer_text(struct buffer *buffer);

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_byte(struct buffer *buffer, uint8_t byte);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_append_sleb(struct buffer *buffer, int64_t value);

/* Inline, since a page or a recording has millions of these numbers. */
static inline void buffer_append_uleb(struct buffer *buffer, uint64_t value)
{
	const size_t longest = 10;
	char *at = buffer->size + longest < buffer->capacity ? buffer->data + buffer->size
							     : buffer_room(buffer, longest);

	for (; value >= 0x80; value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)value;
	buffer->size = (size_t)(at - buffer->data);
}
