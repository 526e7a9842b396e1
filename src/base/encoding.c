#include "base/encoding.h"

#include <errno.h>
#include <iconv.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "base/text.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define UTF16_LITTLE_MARK "\xff\xfe"
#define UTF16_BIG_MARK "\xfe\xff"
#define PAIR_SIZE 4
#define REPLACEMENT_CHARACTER 0xfffd

bool encoding_is_marked(struct span start)
{
	return span_starts_with(start, UTF8_MARK) || span_starts_with(start, UTF16_LITTLE_MARK) ||
	       span_starts_with(start, UTF16_BIG_MARK);
}

static ssize_t end_of(const struct input *source)
{
	errno = source->failure;
	return source->failure ? -1 : 0;
}

struct utf16 {
	iconv_t converter;
	bool is_big_endian;
};

/* glibc has only UCS-2 built in, and the portable program loads no module. That stops at a pair. */
static ssize_t read_utf16(void *state, struct input *source, char *into, size_t room)
{
	const struct utf16 *utf16 = state;
	struct span wide = input_peek(source, PAIR_SIZE);
	char *in = (char *)wide.data;
	char *out = into;

	if (!wide.size)
		return end_of(source);
	iconv(utf16->converter, &in, &(size_t){ wide.size }, &out, &room);
	input_skip(source, (size_t)(in - (char *)wide.data));
	if (out > into)
		return out - into;
	struct cursor pair = { wide.data, wide.size, .is_swapped = utf16->is_big_endian };
	uint32_t high = cursor_u16(&pair) - 0xd800U;
	uint32_t low = cursor_u16(&pair) - 0xdc00U;
	bool is_pair = (high | low) < 0x400;
	LOCAL_BUFFER(character);

	text_append_code_point(&character,
			       is_pair ? 0x10000 + (high << 10 | low) : REPLACEMENT_CHARACTER);
	input_skip(source, is_pair ? PAIR_SIZE : MIN(wide.size, sizeof(uint16_t)));
	memcpy(into, character.data, character.size);
	return (ssize_t)character.size;
}

static void destroy_utf16(void *state)
{
	iconv_close(((struct utf16 *)state)->converter);
	free(state);
}

/* Drops a mark that starts a line. Each read ends before the next byte that may begin one. */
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

void encoding_decode_input(struct input *input)
{
	static const struct input_decoder utf16_decoder = { read_utf16, destroy_utf16 };
	static const struct input_decoder mark_dropper = { read_unmarked, free };
	struct span start = input_peek(input, strlen(UTF16_BIG_MARK));
	bool is_big_endian = span_starts_with(start, UTF16_BIG_MARK);

	if (is_big_endian || span_starts_with(start, UTF16_LITTLE_MARK)) {
		struct utf16 *utf16 = NEW(struct utf16);

		*utf16 = (struct utf16){ iconv_open("UTF-8", is_big_endian ? "UCS-2BE" : "UCS-2LE"),
					 is_big_endian };
		input_decode(input, &utf16_decoder, utf16);
	}
	input_decode(input, &mark_dropper, NEW(bool));
}

void encoding_decode_buffer(struct buffer *text)
{
	LOCAL_INPUT(input);

	input = (struct input){ .fd = -1, .window = *text, .total = text->size, .has_ended = true };
	encoding_decode_input(&input);
	struct span decoded = input_peek(&input, SIZE_MAX);

	*text = (struct buffer){ 0 };
	buffer_append(text, decoded.data, decoded.size);
}
