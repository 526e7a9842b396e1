#include "base/text.h"
#include "base/memory.h"

#include <string.h>
#include <wchar.h>

#define LAST_CHARACTER 0x10ffff
#define LONGEST_CHARACTER 4
/* In terminal columns. A wrapped line has room for one, so that wrapping makes progress. */
#define WIDEST_CHARACTER 2
#define FIRST_SURROGATE 0xd800
#define LAST_SURROGATE 0xdfff

/* Decodes one character. Returns its length, or 0 if the bytes are not UTF-8. */
static size_t decode(const char *text, uint32_t *character)
{
	static const uint32_t least_for_length[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	*character = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);

	*character &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*character = *character << 6 | (bytes[i] & 0x3f);
	}
	return *character >= least_for_length[length] && *character <= LAST_CHARACTER ? length : 0;
}

bool text_is_printable_character(uint32_t character)
{
	static const struct {
		uint32_t first, last;
	} unprintable[] = {
		{ 0x00, 0x1f },	    /* C0 controls */
		{ 0x7f, 0x9f },	    /* DEL and C1 controls */
		{ 0x2028, 0x202e }, /* line separators and direction overrides */
		{ 0x2066, 0x2069 }, /* direction isolates */
		{ 0xd800, 0xdfff }, /* surrogates */
		{ 0xfffe, 0xffff }, /* not allowed in XML */
	};

	for (size_t i = 0; i < COUNT_OF(unprintable) && character >= unprintable[i].first; i++) {
		if (character <= unprintable[i].last)
			return false;
	}
	return true;
}

static void append_printable(struct buffer *out, const char *text, bool keeps_lines)
{
	const char *run = text;

	while (*text) {
		uint32_t character;
		size_t length = decode(text, &character);

		if (length && (text_is_printable_character(character) ||
			       (keeps_lines && (*text == '\n' || *text == '\t')))) {
			text += length;
			continue;
		}
		buffer_append(out, run, (size_t)(text - run));
		buffer_format(out, "\\x%02x", (uint8_t)*text);
		run = ++text;
	}
	buffer_append(out, run, (size_t)(text - run));
}

void text_append_printable(struct buffer *out, const char *text)
{
	append_printable(out, text, false);
}

void text_append_printable_lines(struct buffer *out, const char *text)
{
	append_printable(out, text, true);
}

/* Appends `text` with each character of `special` replaced by the text at the same index. */
static void append_replacing(struct buffer *out, const char *text, const char *special,
			     const char *const *replacements)
{
	for (;;) {
		size_t plain = strcspn(text, special);

		buffer_append(out, text, plain);
		if (!text[plain])
			return;
		buffer_append_text(out, replacements[strchr(special, text[plain]) - special]);
		text += plain + 1;
	}
}

void text_append_xml(struct buffer *out, const char *printable)
{
	static const char *const entities[] = { "&amp;", "&lt;", "&gt;" };

	append_replacing(out, printable, "&<>", entities);
}

size_t text_decode_character(struct span text, uint32_t *character)
{
	char piece[LONGEST_CHARACTER + 1] = "";

	memcpy(piece, text.data, MIN(text.size, LONGEST_CHARACTER));
	size_t length = decode(piece, character);

	return *character >= FIRST_SURROGATE && *character <= LAST_SURROGATE ? 0 : length;
}

void text_append_shell_word(struct buffer *out, const char *text)
{
	static const char harmless[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				       "0123456789_-+=.,/:@%";
	static const char *const quote[] = { "'\\''" };

	if (*text && !text[strspn(text, harmless)]) {
		buffer_append_text(out, text);
		return;
	}
	buffer_append_byte(out, '\'');
	append_replacing(out, text, "'", quote);
	buffer_append_byte(out, '\'');
}

void text_append_size(struct buffer *out, uint64_t bytes)
{
	const char *unit = bytes < MIB ? "KiB" : "MiB";
	uint64_t scale = bytes < MIB ? KIB : MIB;

	buffer_format(out, "%.*f %s", bytes % scale != 0, (double)bytes / (double)scale, unit);
}

void text_append_code_point(struct buffer *out, uint32_t point)
{
	unsigned more = (point > 0x7f) + (point > 0x7ff) + (point > 0xffff);

	buffer_append_byte(out, (uint8_t)(more ? 0xff80U >> more | point >> 6 * more : point));
	while (more--)
		buffer_append_byte(out, 0x80 | (point >> 6 * more & 0x3f));
}

void text_append_hex(struct buffer *out, struct span bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
		buffer_format(out, "%02x", bytes.data[i]);
}

/* Measures characters until the next would pass `limit` columns. */
static size_t measure(const char *text, size_t limit, size_t *columns)
{
	size_t offset = 0;

	for (*columns = 0; text[offset];) {
		uint32_t character;
		size_t length = decode(text + offset, &character);
		int known = character < 0x80 ? 1 : wcwidth((wchar_t)character);
		size_t width = known < 0 ? 1 : (size_t)known;

		if (*columns + width > limit)
			break;
		*columns += width;
		offset += MAX(length, 1);
	}
	return offset;
}

size_t text_width(const char *printable)
{
	size_t columns;

	measure(printable, SIZE_MAX, &columns);
	return columns;
}

size_t text_prefix_length(const char *printable, size_t columns)
{
	size_t used;

	return measure(printable, columns, &used);
}

size_t text_wrap_length(const char *printable, size_t columns)
{
	size_t length = text_prefix_length(printable, MAX(columns, WIDEST_CHARACTER));
	const char *space = printable[length] ? memrchr(printable, ' ', length) : NULL;

	return space ? (size_t)(space - printable) + 1 : length;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool span_starts_with(struct span bytes, const char *prefix)
{
	return bytes.size >= strlen(prefix) && !memcmp(bytes.data, prefix, strlen(prefix));
}

bool text_is_any(const char *text, const char *const *choices)
{
	while (*choices && strcmp(text, *choices) != 0)
		choices++;
	return *choices;
}

bool text_starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

bool text_contains_any(const char *text, const char *const *parts)
{
	while (*parts && !strstr(text, *parts))
		parts++;
	return *parts;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

const char *text_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

void text_append_count(struct buffer *out, uint64_t count, unsigned decimals)
{
	uint64_t unit = 1;

	for (; decimals && count % 10 == 0; decimals--)
		count /= 10;
	for (unsigned i = 0; i < decimals; i++)
		unit *= 10;
	buffer_format(out, "%llu", (unsigned long long)(count / unit));
	if (decimals)
		buffer_format(out, ".%0*llu", (int)decimals, (unsigned long long)(count % unit));
}
