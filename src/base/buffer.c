#include "base/buffer.h"

#include <string.h>

#include "base/vector.h"

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

char *buffer_room(struct buffer *buffer, size_t size)
{
	buffer->data = array_reserve(buffer->data, &buffer->capacity, buffer->size + size + 1, 1);
	return buffer->data + buffer->size;
}

char *buffer_text(struct buffer *buffer)
{
	*buffer_room(buffer, 0) = '\0';
	return buffer->data;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	if (size)
		memcpy(buffer_room(buffer, size), data, size);
	buffer->size += size;
}

void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
	*buffer_room(buffer, 1) = (char)byte;
	buffer->size++;
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);
	buffer_append_text(buffer, text);
}

void buffer_append_sleb(struct buffer *buffer, int64_t value)
{
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		buffer_append_byte(buffer, (uint8_t)(value | 0x80));
	buffer_append_byte(buffer, value & 0x7f);
}
