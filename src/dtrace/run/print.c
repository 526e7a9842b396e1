#include "dtrace/run/print.h"

#include <ctype.h>
#include <inttypes.h>

#include "dtrace/run/histogram.h"
#include "dtrace/types.h"

#define BYTES_IN_A_LINE 16
#define TRACED_STRING_WIDTH 33
#define KEY_WIDTH 50

static void print_bytes(const struct d_printer *printer, struct span bytes)
{
	struct buffer *out = printer->out;

	buffer_append_text(out, "\n             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f  "
				"0123456789abcdef\n");
	for (size_t start = 0; start < bytes.size; start += BYTES_IN_A_LINE) {
		size_t count = MIN(bytes.size - start, BYTES_IN_A_LINE);

		buffer_format(out, "%10zx:", start);
		for (size_t i = 0; i < count; i++)
			buffer_format(out, " %02x", bytes.data[start + i]);
		buffer_format(out, "%*s", (int)(BYTES_IN_A_LINE - count) * 3 + 2, "");
		for (size_t i = 0; i < count; i++) {
			uint8_t byte = bytes.data[start + i];

			buffer_append_byte(out, byte >= ' ' && byte <= '~' ? byte : '.');
		}
		buffer_append_byte(out, '\n');
	}
}

static void print_integer(struct buffer *out, const struct d_value *value, int width)
{
	if (value->type->is_signed)
		buffer_format(out, "%*" PRId64, width, (int64_t)value->number);
	else
		buffer_format(out, "%*" PRIu64, width, value->number);
}

static void print_padded(const struct d_printer *printer, struct span text, size_t width)
{
	buffer_append_text(printer->out, "  ");
	size_t start = printer->out->size;

	d_append_text(printer->script, printer->out, text);
	buffer_format(printer->out, "%*s", (int)(width - MIN(width, printer->out->size - start)),
		      "");
}

/* For the types that print alike as a traced value and as an aggregation's key. */
static void print_object(const struct d_printer *printer, const struct d_value *value)
{
	if (!d_is_stack_or_symbol(value->type) && value->type->kind != D_STRING)
		print_bytes(printer, value->bytes);
	else if (d_is_stack_or_symbol(value->type) && value->type->form == D_FORM_FRAMES)
		d_print_frames(printer, value->bytes, (int)printer->script->options.stack_indent);
	else
		print_padded(printer, value->bytes, KEY_WIDTH);
}

static void print_raw_string(const struct d_printer *printer, struct span text)
{
	size_t size = printer->script->options.string_size + 1;
	AUTO_FREE uint8_t *bytes = NEW_ARRAY(uint8_t, size);

	memcpy(bytes, text.data, MIN(text.size, size));
	print_bytes(printer, (struct span){ bytes, size });
}

void d_print_traced(const struct d_printer *printer, const struct d_value *value)
{
	static const int widths[] = { 3, 5, 10, 19 };
	const struct d_options *options = &printer->script->options;

	if (d_is_scalar(value->type)) {
		buffer_append(printer->out, " ", !options->is_quiet);
		print_integer(printer->out, value,
			      options->is_quiet ? 0 : widths[__builtin_ctzll(value->type->size)]);
	} else if (value->type->kind != D_STRING) {
		print_object(printer, value);
	} else if (options->shows_raw_bytes) {
		print_raw_string(printer, value->bytes);
	} else if (options->is_quiet) {
		d_append_text(printer->script, printer->out, value->bytes);
	} else {
		print_padded(printer, value->bytes, TRACED_STRING_WIDTH);
	}
}

void d_print_line(const struct d_printer *printer, struct d_line line)
{
	static const int widths[] = { 3, 5, 8, 16 };
	const struct d_aggregation *first = line.cells->table->aggregation;

	for (size_t i = 0; i < first->entries.keys.count; i++) {
		if (!d_is_scalar(line.values[i].type)) {
			print_object(printer, &line.values[i]);
			continue;
		}
		buffer_append_byte(printer->out, ' ');
		print_integer(printer->out, &line.values[i],
			      widths[__builtin_ctz(first->first_key_sizes[i])]);
	}
	for (const struct d_cell *cell = line.cells; cell < line.cells + line.cell_count; cell++) {
		if (d_is_histogram(cell->table->aggregation))
			d_print_histogram(printer->out, cell->table, cell->row);
		else
			buffer_format(printer->out, " %16" PRId64,
				      d_row_value(cell->table->aggregation, cell->row) /
					      cell->table->divisor);
	}
	buffer_append_byte(printer->out, '\n');
}
