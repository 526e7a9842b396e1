/* Lines up the cells of a table's sort keys. */
#pragma once

#include "analysis/sort_keys.h"

struct columns {
	const struct sort_order *order;
	const struct strings *texts;
	size_t widths[SORT_KEY_LIMIT];
	const char *separator; /* if not NULL, it stands between the cells in place of padding */
	bool starts_line;      /* so no separator precedes the first cell */
};

/* Borrows both. */
void columns_init(struct columns *columns, const struct sort_order *order,
		  const struct strings *texts);
void columns_fit(struct columns *columns, const string_id *cells);

/* As in perf, the separator's first character becomes '.' within `text`. */
void columns_append_unpadded(const char *separator, const char *text, bool is_first,
			     struct buffer *out);
void columns_append_dots(size_t count, struct buffer *out);

/* Each of these ends the line. */
void columns_append_headings(const struct columns *columns, struct buffer *out);
void columns_append_rules(const struct columns *columns, struct buffer *out);
void columns_append_row(const struct columns *columns, const string_id *cells, struct buffer *out);
