#include "base/text_encoding.h"

#include <errno.h>
#include <unistr.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "base/text.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define UTF16_LITTLE_MARK "\xff\xfe"
#define UTF16_BIG_MARK "\xfe\xff"
#define LONGEST_CHARACTER 4
#define REPLACEMENT_CHARACTER 0xfffd

bool text_encoding_is_marked(struct span start)
{
	return span_starts_with(start, UTF8_MARK) || span_starts_with(start, UTF16_LITTLE_MARK) ||
	       span_starts_with(start, UTF16_BIG_MARK);
}

static ssize_t end_of(const struct input *source)
{
	errno = source->failure;
	return source->failure ? -1 : 0;
}

/* iconv would need a module that the portable program cannot load. */
static ssize_t read_utf16(void *is_big_endian, struct input *source, char *into, size_t room)
{
	size_t size = 0;

	for (struct span wide; size + LONGEST_CHARACTER <= room &&
			       (wide = input_peek(source, LONGEST_CHARACTER)).size;) {
		struct cursor bytes = { wide.data, wide.size,
					.is_swapped = *(bool *)is_big_endian };
		uint16_t units[2] = { wide.size > 1 ? cursor_u16(&bytes) : REPLACEMENT_CHARACTER };
		ucs4_t character;

		units[1] = cursor_u16(&bytes);
		size_t count = (size_t)u16_mbtouc(&character, units, COUNT_OF(units));

		input_skip(source, MIN(wide.size, count * sizeof(*units)));
		size += (size_t)u8_uctomb((uint8_t *)into + size, character, LONGEST_CHARACTER);
	}
	return size ? (ssize_t)size : end_of(source);
}

/* Drops a BOM that starts a line. Each read ends before the next byte that may begin one. */
static ssize_t read_unmarked(void *state, struct input *source, char *into, size_t room)
{
	bool *is_within_line = state;
	struct span text;

	while (span_starts_with(text = input_peek(source, strlen(UTF8_MARK)), UTF8_MARK) &&
	       !*is_within_line)
		input_skip(source, strlen(UTF8_MARK));
	if (!text.size)
		return end_of(source);
	const uint8_t *next = memchr(text.data + 1, (uint8_t)*UTF8_MARK, MIN(text.size, room) - 1);
	size_t size = next ? (size_t)(next - text.data) : MIN(text.size, room);

	memcpy(into, text.data, size);
	input_skip(source, size);
	*is_within_line = into[size - 1] != '\n' && into[size - 1] != '\r';
	return (ssize_t)size;
}

void text_encoding_decode_input(struct input *input)
{
	static const struct input_decoder utf16_decoder = { read_utf16, free };
	static const struct input_decoder mark_dropper = { read_unmarked, free };
	struct span start = input_peek(input, strlen(UTF16_BIG_MARK));
	AUTO_FREE bool *is_big_endian = NEW(bool);

	*is_big_endian = span_starts_with(start, UTF16_BIG_MARK);
	if (*is_big_endian || span_starts_with(start, UTF16_LITTLE_MARK))
		input_decode(input, &utf16_decoder, TAKE(is_big_endian));
	input_decode(input, &mark_dropper, NEW(bool));
}

void text_encoding_decode_buffer(struct buffer *text)
{
	LOCAL_INPUT(input);

	input = (struct input){ .fd = -1, .window = *text, .total = text->size, .has_ended = true };
	text_encoding_decode_input(&input);
	struct span decoded = input_peek(&input, SIZE_MAX);

	*text = (struct buffer){ 0 };
	buffer_append(text, decoded.data, decoded.size);
	buffer_text(text);
}
