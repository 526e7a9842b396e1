/* Lines up the cells of a table's sort keys. Each function that appends also ends the line. */
#pragma once

#include "views/sort_keys.h"

struct columns {
	const struct sort_order *order;
	const struct strings *texts;
	size_t widths[SORT_KEY_LIMIT];
};

/* Borrows both. */
void columns_init(struct columns *columns, const struct sort_order *order,
		  const struct strings *texts);
void columns_fit(struct columns *columns, const string_id *cells);

void columns_append_headings(const struct columns *columns, struct buffer *out);
void columns_append_rules(const struct columns *columns, struct buffer *out);
void columns_append_row(const struct columns *columns, const string_id *cells, struct buffer *out);
