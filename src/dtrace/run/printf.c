/*
 * Formats the output of printf() and printa(). The type checker has matched the format to its
 * arguments.
 */
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "dtrace/run/histogram.h"
#include "dtrace/run/print.h"
#include "dtrace/types.h"

#define PATTERN_SIZE 24
#define TIME_SIZE 64

void d_print_frames(const struct d_printer *printer, struct span frames, int indent)
{
	buffer_append_byte(printer->out, '\n');
	for (size_t start = 0; start < frames.size;) {
		const uint8_t *end = memchr(frames.data + start, '\n', frames.size - start);
		size_t length = end ? (size_t)(end - frames.data) + 1 - start : frames.size - start;

		buffer_format(printer->out, "%*s%.*s", indent, "", (int)length,
			      frames.data + start);
		start += length;
	}
}

static bool is_left_aligned(const struct d_conversion *conversion)
{
	return conversion->width < 0 || strchr(conversion->flags, '-');
}

/* The quote that is open at the end of a shell command, or 0. */
static char open_quote(const struct buffer *command)
{
	char quote = 0;

	for (size_t i = 0; i < command->size; i++) {
		char byte = command->data[i];

		if (byte == '\\' && quote != '\'')
			i++;
		else if ((byte == '\'' || byte == '"') && (!quote || quote == byte))
			quote = (char)(quote ? 0 : byte);
	}
	return quote;
}

/* The shell never parses the text. Were the quoting misjudged, it would only be split into words.
 */
static void append_shell_variable(const struct d_printer *printer, struct span text)
{
	char quote = open_quote(printer->out);
	size_t number = printer->variables->count;

	vector_push(printer->variables, string_format(D_SHELL_VARIABLE "%zu=%.*s", number,
						      (int)text.size, (const char *)text.data));
	buffer_format(printer->out,
		      quote == '"' ? "${%s%zu}"
		      : quote	   ? "'\"${%s%zu}\"'"
				   : "\"${%s%zu}\"",
		      D_SHELL_VARIABLE, number);
}

static void print_text(const struct d_printer *printer, const struct d_conversion *conversion,
		       struct span text)
{
	struct buffer *out = printer->out;
	bool is_foreign =
		printer->variables && (!text.size || !d_is_literal(printer->script, text));
	size_t start = out->size;

	/* As in DTrace, a precision of 0 cuts nothing. */
	if (conversion->precision > 0)
		text.size = MIN(text.size, (size_t)conversion->precision);
	if (is_foreign)
		append_shell_variable(printer, text);
	else if (printer->keeps_bytes)
		buffer_append(out, text.data, text.size);
	else
		d_append_text(printer->script, out, text);
	size_t length = out->size - start;
	size_t padding =
		(size_t)abs(conversion->width) - MIN(length, (size_t)abs(conversion->width));

	if (!padding)
		return;
	memset(buffer_room(out, padding), ' ', padding);
	out->size += padding;
	if (!is_left_aligned(conversion)) {
		memmove(out->data + start + padding, out->data + start, length);
		memset(out->data + start, ' ', padding);
	}
}

/* %S: with the escapes of a C string literal. */
static void print_escaped(const struct d_printer *printer, const struct d_conversion *conversion,
			  struct span text)
{
	static const char special[] = "\a\b\f\n\r\t\v\\\"";
	LOCAL_BUFFER(escaped);

	for (size_t i = 0; i < text.size; i++) {
		const char *known = text.data[i] ? strchr(special, text.data[i]) : NULL;

		if (known)
			buffer_format(&escaped, "\\%c", "abfnrtv\\\""[known - special]);
		else if (text.data[i] < ' ' || text.data[i] > '~')
			buffer_format(&escaped, text.data[i] ? "\\%03o" : "\\%o", text.data[i]);
		else
			buffer_append_byte(&escaped, text.data[i]);
	}
	print_text(printer, conversion, span_of_text(buffer_text(&escaped)));
}

static void print_time(const struct d_printer *printer, const struct d_conversion *conversion,
		       uint64_t nanoseconds)
{
	time_t seconds = (time_t)(nanoseconds / SECOND);
	struct tm local = { 0 };
	char text[TIME_SIZE] = "";

	localtime_r(&seconds, &local);
	strftime(text, sizeof(text), "%Y %b %e %H:%M:%S", &local);
	print_text(printer, conversion, span_of_text(text));
}

/*
 * The format is rebuilt from the conversion that the checker parsed, and is never a user's own
 * text.
 */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static void print_float(struct buffer *out, const struct d_conversion *conversion,
			struct span bytes)
{
	union {
		float narrow;
		double usual;
		long double wide;
	} real = { .wide = 0 };
	char pattern[PATTERN_SIZE];

	memcpy(&real, bytes.data, MIN(bytes.size, sizeof(real)));
	snprintf(pattern, sizeof(pattern), "%%%s*.*L%c", conversion->flags, conversion->letter);
	buffer_format(out, pattern, conversion->width, conversion->precision,
		      bytes.size == sizeof(float)    ? real.narrow
		      : bytes.size == sizeof(double) ? real.usual
						     : real.wide);
}

/* The value's own type gives its size, and for %d its sign. */
static void print_integer(struct buffer *out, const struct d_conversion *conversion,
			  const struct d_value *value)
{
	bool is_decimal = conversion->letter == 'd' || conversion->letter == 'i';
	struct d_type shown = { .size = conversion->size ? conversion->size : value->type->size,
				.is_signed = is_decimal && value->type->is_signed };
	char pattern[PATTERN_SIZE];

	snprintf(pattern, sizeof(pattern), "%%%s*.*ll%c", conversion->flags,
		 shown.is_signed	     ? 'd'
		 : is_decimal		     ? 'u'
		 : conversion->letter == 'p' ? 'x'
					     : conversion->letter);
	buffer_format(out, pattern, conversion->width, conversion->precision,
		      (unsigned long long)d_narrow(&shown, value->number));
}

static void print_value(const struct d_printer *printer, const struct d_conversion *conversion,
			const struct d_value *value)
{
	const uint8_t character = (uint8_t)value->number;
	struct span text = d_is_scalar(value->type) ? (struct span){ &character, 1 } : value->bytes;

	if (conversion->letter == 'a' && d_is_scalar(value->type))
		text = span_of_text(
			d_name_kernel_address(printer->symbolizer, value->number, D_FORM_ADDRESS));
	if (conversion->letter == 'k')
		d_print_frames(printer, text,
			       is_left_aligned(conversion)
				       ? abs(conversion->width)
				       : (int)printer->script->options.stack_indent);
	else if (conversion->letter == 'S' || conversion->letter == 'C')
		print_escaped(printer, conversion, text);
	else if (conversion->letter == 'Y')
		print_time(printer, conversion, value->number);
	else if (strchr("aAcs", conversion->letter))
		print_text(printer, conversion, text);
	else if (value->type->kind == D_FLOAT)
		print_float(printer->out, conversion, value->bytes);
	else
		print_integer(printer->out, conversion, value);
}

static void print_cell(const struct d_printer *printer, const struct d_conversion *conversion,
		       const struct d_cell *cell)
{
	static const struct d_type total = { D_INTEGER, .size = sizeof(int64_t),
					     .is_signed = true };
	const struct d_table *table = cell->table;

	if (d_is_histogram(table->aggregation))
		d_print_histogram(printer->out, table, cell->row);
	else
		print_value(printer, conversion,
			    &(struct d_value){ &total,
					       .number = (uint64_t)(d_row_value(table->aggregation,
										cell->row) /
								    table->divisor) });
}

static int take_width(const struct d_value **next)
{
	int width = (int)(*next)++->number;

	return MAX(MIN(width, D_WIDTH_LIMIT), -D_WIDTH_LIMIT);
}

void d_print_format(const struct d_printer *printer, const d_format *format, struct d_line line)
{
	const struct d_value *next = line.values;
	size_t cell = 0;

	vector_each(given, format) {
		struct d_conversion conversion = *given;

		buffer_append_text(printer->out, conversion.before);
		if (conversion.takes_width)
			conversion.width = take_width(&next);
		if (conversion.takes_precision)
			conversion.precision = take_width(&next);
		if (conversion.is_aggregated) {
			print_cell(printer, &conversion, &line.cells[cell]);
			/* The last aggregation serves all further conversions. */
			cell += cell + 1 < line.cell_count;
		} else if (conversion.letter) {
			print_value(printer, &conversion, next++);
		}
	}
}
