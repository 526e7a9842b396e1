#include "views/report/key_columns.h"

#include "base/text.h"

/* One long name should not push the later columns off the screen for every row. */
#define WIDEST_PADDING 80

void key_columns_init(struct key_columns *columns, const struct sort_order *order,
		      const struct strings *texts)
{
	*columns = (struct key_columns){ .order = order, .texts = texts };
	for (size_t i = 0; i < order->count; i++)
		columns->widths[i] = strlen(order->keys[i]->heading);
}

void key_columns_fit(struct key_columns *columns, const string_id *cells)
{
	for (size_t i = 0; i < columns->order->count; i++) {
		size_t width = text_width(strings_get(columns->texts, cells[i]));

		columns->widths[i] = MAX(columns->widths[i], MIN(width, WIDEST_PADDING));
	}
}

static void repeat(struct buffer *out, char character, size_t count)
{
	memset(buffer_room(out, count), character, count);
	out->size += count;
}

void key_columns_append_dots(size_t count, struct buffer *out)
{
	repeat(out, '.', count);
}

void key_columns_append_unpadded(const char *separator, const char *text, bool is_first,
				 struct buffer *out)
{
	size_t length = 1;

	/* The rest of a character of UTF-8. */
	while ((separator[length] & 0xc0) == 0x80)
		length++;
	buffer_append_text(out, is_first ? "" : separator);
	for (text += strspn(text, " "); *text;) {
		bool is_separator = !strncmp(text, separator, length);

		buffer_append_byte(out, is_separator ? '.' : (uint8_t)*text);
		text += is_separator ? length : 1;
	}
}

static void append_cell(const struct key_columns *columns, size_t column, const char *text,
			struct buffer *out)
{
	if (columns->separator) {
		key_columns_append_unpadded(columns->separator, text,
					    columns->starts_line && !column, out);
		return;
	}
	buffer_format(out, "  %s", text);
	if (column + 1 < columns->order->count)
		repeat(out, ' ',
		       columns->widths[column] - MIN(columns->widths[column], text_width(text)));
}

void key_columns_append_headings(const struct key_columns *columns, struct buffer *out)
{
	for (size_t i = 0; i < columns->order->count; i++)
		append_cell(columns, i, columns->order->keys[i]->heading, out);
	buffer_append_byte(out, '\n');
}

void key_columns_append_rules(const struct key_columns *columns, struct buffer *out)
{
	for (size_t i = 0; i < columns->order->count; i++) {
		buffer_append_text(out, "  ");
		repeat(out, '.', columns->widths[i]);
	}
	buffer_append_text(out, "\n#\n");
}

void key_columns_append_row(const struct key_columns *columns, const string_id *cells,
			    struct buffer *out)
{
	for (size_t i = 0; i < columns->order->count; i++)
		append_cell(columns, i, strings_get(columns->texts, cells[i]), out);
	buffer_append_byte(out, '\n');
}
