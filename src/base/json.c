#include "base/json.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define UINT64_DIGITS 20

static void append_escape(struct buffer *out, uint32_t character)
{
	static const char special[] = "\"\\\b\f\n\r\t";
	const char *known = character && character < 0x80 ? strchr(special, (int)character) : NULL;

	if (known)
		buffer_format(out, "\\%c", "\"\\bfnrt"[known - special]);
	else
		buffer_format(out, "\\u%04x", character);
}

static bool is_plain_ascii(uint8_t byte)
{
	return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/*
 * JSON has no escape for a raw byte. Lone surrogates (PEP 383) were rejected: jq and others turn
 * them all into U+FFFD, and some parsers refuse them.
 */
static void append_string(struct buffer *out, struct span text)
{
	size_t run = 0;

	buffer_append_byte(out, '"');
	for (size_t offset = 0; offset < text.size;) {
		if (is_plain_ascii(text.data[offset])) {
			offset++;
			continue;
		}
		struct span rest = { text.data + offset, text.size - offset };
		uint32_t character;
		size_t length = text_decode_character(rest, &character);

		if (length > 1 && text_is_printable_character(character)) {
			offset += length;
			continue;
		}
		bool looks_marked = !character && rest.size > 2 && !memcmp(rest.data + 1, "\\x", 2);

		buffer_append(out, text.data + run, offset - run);
		if (!length || looks_marked)
			buffer_format(out, JSON_BYTE_MARK "%02x", *rest.data);
		else
			append_escape(out, character);
		run = offset += MAX(length, 1);
	}
	if (run < text.size)
		buffer_append(out, text.data + run, text.size - run);
	buffer_append_byte(out, '"');
}

/* Without printf, which would take most of the time of printing a trace. */
static void append_digits(struct buffer *out, uint64_t value)
{
	char digits[UINT64_DIGITS];
	size_t first = sizeof(digits);

	do
		digits[--first] = (char)('0' + value % 10);
	while (value /= 10);
	buffer_append(out, digits + first, sizeof(digits) - first);
}

static struct buffer *start_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		buffer_append(json->out, ", ", json->is_spaced ? 2 : 1);
	if (json->needs_newline)
		buffer_append_byte(json->out, '\n');
	json->needs_comma = true;
	json->needs_newline = false;
	if (key) {
		append_string(json->out, span_of_text(key));
		buffer_append_text(json->out, json->is_spaced ? " : " : ":");
	}
	return json->out;
}

void json_open(struct json *json, const char *key, char bracket)
{
	buffer_append_byte(start_value(json, key), (uint8_t)bracket);
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	buffer_append_byte(json->out, (uint8_t)bracket);
	json->needs_comma = true;
}

void json_empty_array(struct json *json, const char *key)
{
	json_open(json, key, '[');
	json_close(json, ']');
}

void json_end_line(struct json *json)
{
	buffer_append_byte(json->out, '\n');
	json->needs_comma = false;
}

void json_break_line(struct json *json)
{
	json->needs_newline = true;
}

void json_bytes(struct json *json, const char *key, struct span bytes)
{
	append_string(start_value(json, key), bytes);
}

void json_text(struct json *json, const char *key, const char *text)
{
	json_bytes(json, key, span_of_text(text));
}

void json_format_text(struct json *json, const char *key, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);

	va_end(arguments);
	json_text(json, key, text);
}

void json_texts(struct json *json, const char *key, const char *const *texts)
{
	json_open(json, key, '[');
	while (*texts)
		json_text(json, NULL, *texts++);
	json_close(json, ']');
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	append_digits(start_value(json, key), value);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
	struct buffer *out = start_value(json, key);

	if (value < 0)
		buffer_append_byte(out, '-');
	append_digits(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_decimal(struct json *json, const char *key, uint64_t value, unsigned decimals)
{
	text_append_count(start_value(json, key), value, decimals);
}

void json_real(struct json *json, const char *key, double value)
{
	json_real_significant(json, key, value, fabs(value) < 1e15 ? 15 : 17);
}

void json_real_fixed(struct json *json, const char *key, double value, int decimals)
{
	if (isfinite(value))
		buffer_format(start_value(json, key), "%.*f", decimals, value);
	else
		json_null(json, key);
}

void json_real_significant(struct json *json, const char *key, double value, int digits)
{
	if (isfinite(value))
		buffer_format(start_value(json, key), "%.*g", digits, value);
	else
		json_null(json, key);
}

void json_bool(struct json *json, const char *key, bool value)
{
	json_literal(json, key, value ? "true" : "false");
}

void json_null(struct json *json, const char *key)
{
	json_literal(json, key, "null");
}

void json_literal(struct json *json, const char *key, const char *text)
{
	buffer_append_text(start_value(json, key), text);
}
