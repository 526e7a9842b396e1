/*
 * The printer of text tables: columns that are padded to their widest cell, or, as with perf's
 * --field-separator, joined by a separator. It keeps no cells. A caller adds the columns, shows
 * each cell to text_table_fit(), and then prints the cells row by row. All texts are printable.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

/* The blanks between two columns. */
#define TEXT_TABLE_GAP 2

enum text_alignment {
	ALIGN_LEFT,
	ALIGN_RIGHT,
};

struct text_column {
	const char *heading; /* borrowed */
	enum text_alignment alignment;
	size_t width; /* in terminal cells */
};

/* Set the members before `columns`, or leave them as zeroes. */
struct text_table {
	size_t indent; /* the blanks before the first column */
	/* Fitting makes no column wider than this, so a long name shifts only its own row. */
	size_t widest;
	const char *separator; /* replaces the indent and the padding; or NULL */
	/* As in perf: the headings are a '#' comment. */
	bool has_comment_headings;
	VECTOR(struct text_column) columns;
};

/* The layout of `perf report --stdio`. `separator` may be NULL. */
struct text_table text_table_like_perf(const char *separator);
void text_table_deinit(struct text_table *table);
#define LOCAL_TEXT_TABLE(name) CLEANUP(text_table_deinit) struct text_table name

/* The column is at least as wide as `width` and as its heading. */
void text_table_add_column(struct text_table *table, const char *heading,
			   enum text_alignment alignment, size_t width);
/* Widens a column for one of its cells. */
void text_table_fit(struct text_table *table, size_t column, const char *text);

void text_table_append_headings(const struct text_table *table, struct buffer *out);
/* Underlines comment headings with dots, as perf does. With a separator it prints nothing. */
void text_table_append_rule(const struct text_table *table, struct buffer *out);
/* The first column's cell starts a line, and the last one's ends it. */
void text_table_append_cell(const struct text_table *table, size_t column, const char *text,
			    struct buffer *out);
