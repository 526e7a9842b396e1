/* The Firefox Profiler's tables, which are written column by column. */
#pragma once

#include "formats/export/export.h"

#define MILLISECOND_DIGITS 6
#define FIREFOX_NULL INT64_MIN

/* A number, or FIREFOX_NULL, for each `row` of a vector. */
#define FIREFOX_COLUMN(json, key, rows, expression)                                                \
	do {                                                                                       \
		json_open(json, key, '[');                                                         \
		vector_each(row, rows)                                                             \
			firefox_add_cell(json, expression);                                        \
		json_close(json, ']');                                                             \
	} while (0)

void firefox_add_cell(struct json *json, int64_t value);
/* A column that has the same JSON in each row. */
void firefox_repeat(struct json *json, const char *key, size_t count, const char *literal);
void firefox_close_table(struct json *json, size_t count);
