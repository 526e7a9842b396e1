#include "formats/ctf/text.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

#define LONGEST_NUMBER 72
#define EIGHT_DIGITS 100000000
#define ALL_ZEROES 0x3030303030303030
#define WRITE(at, text) ((char *)mempcpy(at, text, strlen(text)))

static inline char *room(struct buffer *out, size_t size)
{
	return out->capacity - out->size > size ? out->data + out->size : buffer_room(out, size);
}

static inline void put(struct buffer *out, const char *text, size_t size)
{
	memcpy(room(out, size), text, size);
	out->size += size;
}

#define PUT(out, text) put(out, text, strlen(text))

/* The eight digits as text, all at once: each step halves the lanes of one word. */
static inline uint64_t eight_digits(uint64_t number)
{
	uint64_t fours = number / 10000 | number % 10000 << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000f;

	return (tens | (pairs - 10 * tens) << 8) + ALL_ZEROES;
}

/* These write at `at`, which has room for LONGEST_NUMBER bytes, and give the end. */
static inline char *write_nanoseconds(char *at, uint32_t nanoseconds)
{
	uint64_t digits = eight_digits(nanoseconds % EIGHT_DIGITS);

	*at = (char)('0' + nanoseconds / EIGHT_DIGITS);
	memcpy(at + 1, &digits, sizeof(digits));
	return at + 1 + sizeof(digits);
}

static char *write_long_decimal(char *at, uint64_t number);

static inline char *write_decimal(char *at, uint64_t number)
{
	if (number < 10) {
		*at = (char)('0' + number);
		return at + 1;
	}
	if (number >= EIGHT_DIGITS)
		return write_long_decimal(at, number);
	uint64_t digits = eight_digits(number);
	unsigned zeroes = (unsigned)__builtin_ctzll(digits ^ ALL_ZEROES) / 8;

	digits >>= 8 * zeroes;
	memcpy(at, &digits, sizeof(digits));
	return at + sizeof(digits) - zeroes;
}

static char *write_long_decimal(char *at, uint64_t number)
{
	uint64_t digits = eight_digits(number % EIGHT_DIGITS);

	return mempcpy(write_decimal(at, number / EIGHT_DIGITS), &digits, sizeof(digits));
}

static inline char *write_integer(char *at, const struct ctf_value *value)
{
	bool is_negative = value->type->is_signed && (int64_t)value->number < 0;

	*at = '-';
	return write_decimal(at + is_negative, is_negative ? -value->number : value->number);
}

static inline void end_at(struct buffer *out, const char *end)
{
	out->size = (size_t)(end - out->data);
}

/* A negative one shows as many whole digits as its type has. */
static void put_in_base(struct buffer *out, const struct ctf_value *value)
{
	const struct ctf_type *type = value->type;
	unsigned step = (unsigned)__builtin_ctz(type->base);
	unsigned width = MIN((type->size + step - 1) / step * step, 64);
	uint64_t number = value->number & UINT64_MAX >> (64 - width);
	unsigned count = type->base == 2
				 ? width
				 : (64 - (unsigned)__builtin_clzll(number | 1) + step - 1) / step;

	put(out, type->base == 2 ? "0b" : "0x", type->base == 8 ? 1 : 2);
	char *start = room(out, LONGEST_NUMBER);

	out->size += count;
	for (; count--; number >>= step)
		start[count] = "0123456789ABCDEF"[number & (type->base - 1U)];
}

static inline void put_integer(struct buffer *out, const struct ctf_value *value)
{
	if (value->type->base != 10)
		put_in_base(out, value);
	else
		end_at(out, write_integer(room(out, LONGEST_NUMBER), value));
}

/*
 * Escapes one character, and returns its length. Unlike babeltrace2 it also escapes what is not
 * printable UTF-8.
 */
static size_t put_unusual(struct buffer *out, const char *text, size_t length)
{
	static const char escaped[] = "\\'\"?\a\b\x1b\f\n\r\t\v";
	const char *found = strchr(escaped, *text);
	size_t size = 1;

	if (found) {
		put(out, (char[]){ '\\', "\\'\"?abefnrtv"[found - escaped] }, 2);
		return 1;
	}
	while (size < length && text[size] & 0x80)
		size++;
	AUTO_FREE char *piece = string_format("%.*s", (int)size, text);

	text_append_printable(out, piece);
	return size;
}

/* A bit for each of the first 64 characters that stands for itself. */
#define PLAIN_LOW_CHARACTERS (UINT64_MAX << ' ' & ~(1ULL << '"' | 1ULL << '\'' | 1ULL << '?'))

static inline bool is_plain(uint8_t byte)
{
	return byte >= 64 ? byte <= '~' && byte != '\\' : PLAIN_LOW_CHARACTERS >> byte & 1;
}

static inline void put_string(struct buffer *out, const char *text, size_t length)
{
	const char *end = text + length;
	char *at = WRITE(room(out, length + 2), "\"");

	while (text < end) {
		if (is_plain((uint8_t)*text)) {
			*at++ = *text++;
			continue;
		}
		end_at(out, at);
		text += put_unusual(out, text, (size_t)(end - text));
		at = room(out, (size_t)(end - text) + 1);
	}
	end_at(out, WRITE(at, "\""));
}

bool ctf_label_applies(const struct ctf_value *value, size_t index)
{
	const struct ctf_label *labels = value->type->labels;

	if (!ctf_label_covers(&labels[index], value->number))
		return false;
	for (size_t i = 0; i < index; i++) {
		if (ctf_label_covers(&labels[i], value->number) &&
		    !strcmp(labels[i].name, labels[index].name))
			return false;
	}
	return true;
}

static void put_enumeration(struct buffer *out, const struct ctf_value *value)
{
	size_t count = 0;

	PUT(out, "( ");
	for (size_t i = 0; i < value->type->label_count; i++) {
		if (!ctf_label_applies(value, i))
			continue;
		if (count++)
			PUT(out, ", ");
		put_string(out, value->type->labels[i].name, strlen(value->type->labels[i].name));
	}
	if (!count)
		PUT(out, "<unknown>");
	PUT(out, " : container = ");
	put_integer(out, value);
	PUT(out, " )");
}

static void put_address_name(const struct ctf_printer *printer, const struct ctf_value *value,
			     struct buffer *out)
{
	const char *name = printer->name_address(printer->context, value);

	if (name)
		buffer_format(out, " <%s>", name);
}

static const struct ctf_value *put_compound(const struct ctf_printer *printer,
					    const struct ctf_value *value, struct buffer *out);

/* Returns the value that follows. */
static inline const struct ctf_value *put_value(const struct ctf_printer *printer,
						const struct ctf_value *value, struct buffer *out)
{
	if (value->text)
		put_string(out, value->text, value->number);
	else if (value->type->kind >= CTF_ARRAY)
		return put_compound(printer, value, out);
	else if (value->type->kind == CTF_FLOAT)
		buffer_format(out, "%g", value->real);
	else if (value->type->is_enumeration)
		put_enumeration(out, value);
	else
		put_integer(out, value);
	if (printer->name_address)
		put_address_name(printer, value, out);
	return value + 1;
}

/* Each member's caption starts with a comma, and the first of those becomes the brace. */
static inline __attribute__((always_inline)) const struct ctf_value *
put_structure(const struct ctf_printer *printer, const struct ctf_value *value, struct buffer *out)
{
	const struct ctf_value *part = value + 1;
	size_t start = out->size;

	for (uint64_t left = value->number; left; left--) {
		const struct ctf_type *type = part->type;
		char *at = room(out, type->caption_length + CTF_CAPTION_ROOM + LONGEST_NUMBER);

		memcpy(at, type->caption, CTF_CAPTION_ROOM);
		if (type->caption_length > CTF_CAPTION_ROOM)
			memcpy(at, type->caption, type->caption_length);
		at += type->caption_length;
		if (type->kind == CTF_INTEGER && type->base == 10 && !type->is_enumeration &&
		    !printer->name_address) {
			end_at(out, write_integer(at, part++));
		} else {
			end_at(out, at);
			part = put_value(printer, part, out);
		}
	}
	if (out->size == start)
		PUT(out, ",");
	out->data[start] = '{';
	PUT(out, " }");
	return part;
}

static const struct ctf_value *put_compound(const struct ctf_printer *printer,
					    const struct ctf_value *value, struct buffer *out)
{
	const struct ctf_value *part = value + 1;

	if (value->type->kind == CTF_STRUCT)
		return put_structure(printer, value, out);
	if (value->type->kind == CTF_VARIANT) {
		PUT(out, "{ ");
		part = put_value(printer, part, out);
		PUT(out, " }");
		return part;
	}
	PUT(out, "[");
	for (uint64_t i = 0; i < value->number; i++) {
		char *at = room(out, LONGEST_NUMBER);

		at = write_decimal(i ? WRITE(at, ", [") : WRITE(at, " ["), i);
		end_at(out, WRITE(at, "] = "));
		part = put_value(printer, part, out);
	}
	PUT(out, " ]");
	return part;
}

static void spell_second(struct ctf_printer *printer, time_t second)
{
	struct tm parts = { 0 };

	printer->second = second;
	if (printer->shows_seconds ||
	    !(printer->is_utc ? gmtime_r(&second, &parts) : localtime_r(&second, &parts)))
		snprintf(printer->second_text, sizeof(printer->second_text), "[%" PRId64 ".",
			 printer->second);
	else
		strftime(printer->second_text, sizeof(printer->second_text),
			 printer->shows_date ? "[%F %T." : "[%T.", &parts);
	printer->second_length = strlen(printer->second_text);
}

/* Up to the closing bracket. It leaves room for a delta, and gives the end. */
static inline char *write_time(struct ctf_printer *printer, int64_t time, struct buffer *out)
{
	if ((uint64_t)time - (uint64_t)printer->second * SECOND >= SECOND ||
	    !printer->second_length)
		spell_second(printer, time / (int64_t)SECOND - (time % (int64_t)SECOND < 0));
	char *at = memcpy(room(out, sizeof(printer->second_text) + 2 * LONGEST_NUMBER),
			  printer->second_text, sizeof(printer->second_text));

	return write_nanoseconds(at + printer->second_length,
				 (uint32_t)((uint64_t)time - (uint64_t)printer->second * SECOND));
}

int64_t ctf_shown_time(const struct ctf_printer *printer, const struct ctf_trace *trace,
		       int64_t time)
{
	if (printer->shows_wall_clock && time != CTF_NO_TIME)
		ctf_wall_time(trace, time, &time);
	return time;
}

void ctf_print_time(const struct ctf_printer *printer, int64_t time, struct buffer *out)
{
	struct ctf_printer copy = *printer;
	char *at = write_time(&copy, time, out);

	end_at(out, WRITE(at, "]"));
}

static void put_times(struct ctf_printer *printer, const struct ctf_event *event,
		      struct buffer *out)
{
	int64_t time = event->time;
	uint64_t delta = (uint64_t)time - (uint64_t)printer->previous_time;
	char *at = write_time(printer, ctf_shown_time(printer, event->trace, time), out);

	if (printer->hides_delta) {
		at = WRITE(at, "] ");
	} else if (!printer->has_previous || time < printer->previous_time) {
		at = WRITE(at, "] (+?.????????\?) ");
	} else {
		at = WRITE(write_decimal(WRITE(at, "] (+"), delta / SECOND), ".");
		at = WRITE(write_nanoseconds(at, (uint32_t)(delta % SECOND)), ") ");
	}
	end_at(out, at);
	printer->has_previous = true;
	printer->previous_time = time;
}

void ctf_print_text(struct ctf_printer *printer, const struct ctf_event *event, struct buffer *out)
{
	bool is_first = true;

	if (event->has_time)
		put_times(printer, event, out);
	put(out, event->class->title, event->class->title_length);
	for (size_t i = CTF_PACKET_CONTEXT; i < CTF_SCOPE_COUNT; i++) {
		if (!event->scopes[i])
			continue;
		if (!is_first)
			PUT(out, ", ");
		is_first = false;
		put_structure(printer, event->scopes[i], out);
	}
	PUT(out, "\n");
}
