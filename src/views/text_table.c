#include "views/text_table.h"

#include "base/text.h"

#define COMMENT_MARK "# "
#define WIDEST_IN_REPORT 80

struct text_table text_table_like_perf(const char *separator)
{
	return (struct text_table){ .indent = strlen(COMMENT_MARK),
				    .widest = WIDEST_IN_REPORT,
				    .separator = separator,
				    .has_comment_headings = true };
}

void text_table_deinit(struct text_table *table)
{
	vector_deinit(&table->columns);
}

void text_table_add_column(struct text_table *table, const char *heading,
			   enum text_alignment alignment, size_t width)
{
	vector_push(&table->columns, { heading, alignment, MAX(width, text_width(heading)) });
}

void text_table_fit(struct text_table *table, size_t column, const char *text)
{
	size_t *width = &table->columns.items[column].width;
	size_t needed = text_width(text);

	*width = MAX(*width, MIN(needed, table->widest));
}

static void repeat(struct buffer *out, char character, size_t count)
{
	memset(buffer_room(out, count), character, count);
	out->size += count;
}

/* As in perf, the separator's first character becomes '.' within `text`. */
static void append_separated(const char *separator, const char *text, struct buffer *out)
{
	size_t length = 1;

	/* Takes in the continuation bytes of a UTF-8 character. */
	while ((separator[length] & 0xc0) == 0x80)
		length++;
	for (text += strspn(text, " "); *text;) {
		bool is_separator = !strncmp(text, separator, length);

		buffer_append_byte(out, is_separator ? '.' : (uint8_t)*text);
		text += is_separator ? length : 1;
	}
}

static void append_padded(const struct text_column *column, const char *text, bool is_last,
			  struct buffer *out)
{
	size_t width = text_width(text);
	size_t padding = column->width - MIN(column->width, width);

	if (column->alignment == ALIGN_RIGHT)
		repeat(out, ' ', padding);
	buffer_append_text(out, text);
	if (column->alignment == ALIGN_LEFT && !is_last)
		repeat(out, ' ', padding);
}

/* All of a cell but the line's indent. */
static void append_text(const struct text_table *table, size_t column, const char *text,
			struct buffer *out)
{
	bool is_last = column + 1 == table->columns.count;

	if (table->separator) {
		buffer_append_text(out, column ? table->separator : "");
		append_separated(table->separator, text, out);
	} else {
		repeat(out, ' ', column ? TEXT_TABLE_GAP : 0);
		append_padded(&table->columns.items[column], text, is_last, out);
	}
	if (is_last)
		buffer_append_byte(out, '\n');
}

static void indent_headings(const struct text_table *table, struct buffer *out)
{
	const char *mark = table->has_comment_headings ? COMMENT_MARK : "";

	buffer_format(out, "%-*s", table->separator ? 0 : (int)table->indent, mark);
}

void text_table_append_headings(const struct text_table *table, struct buffer *out)
{
	indent_headings(table, out);
	for (size_t i = 0; i < table->columns.count; i++)
		append_text(table, i, table->columns.items[i].heading, out);
}

void text_table_append_rule(const struct text_table *table, struct buffer *out)
{
	if (table->separator)
		return;
	indent_headings(table, out);
	for (size_t i = 0; i < table->columns.count; i++) {
		repeat(out, ' ', i ? TEXT_TABLE_GAP : 0);
		repeat(out, '.', table->columns.items[i].width);
	}
	buffer_append_text(out, "\n#\n");
}

void text_table_append_cell(const struct text_table *table, size_t column, const char *text,
			    struct buffer *out)
{
	if (!column && !table->separator)
		repeat(out, ' ', table->indent);
	append_text(table, column, text, out);
}
