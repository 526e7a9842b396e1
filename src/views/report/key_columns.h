/* Lines up the cells of a table's sort keys. */
#pragma once

#include "analysis/sort_keys.h"

struct key_columns {
	const struct sort_order *order;
	const struct strings *texts;
	size_t widths[SORT_KEY_LIMIT];
	const char *separator; /* if not NULL, it stands between the cells in place of padding */
	bool starts_line;      /* so no separator precedes the first cell */
};

/* Borrows both. */
void key_columns_init(struct key_columns *columns, const struct sort_order *order,
		      const struct strings *texts);
void key_columns_fit(struct key_columns *columns, const string_id *cells);

/* As in perf, the separator's first character becomes '.' within `text`. */
void key_columns_append_unpadded(const char *separator, const char *text, bool is_first,
				 struct buffer *out);
void key_columns_append_dots(size_t count, struct buffer *out);

/* Each of these ends the line. */
void key_columns_append_headings(const struct key_columns *columns, struct buffer *out);
void key_columns_append_rules(const struct key_columns *columns, struct buffer *out);
void key_columns_append_row(const struct key_columns *columns, const string_id *cells,
			    struct buffer *out);
