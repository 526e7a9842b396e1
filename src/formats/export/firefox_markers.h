/* Spans, calls, waits and events as the Firefox Profiler's markers; and how its tables are written.
 */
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

struct firefox_markers {
	struct timeline *timeline;
	VECTOR(struct firefox_marker) all;
	id_vector *by_lane;
};

/* Borrows the timeline, and adds to its strings. */
void firefox_markers_init(struct firefox_markers *markers, struct timeline *timeline);
void firefox_markers_deinit(struct firefox_markers *markers);

size_t firefox_markers_count(const struct firefox_markers *markers, uint32_t lane);
void firefox_markers_write(const struct firefox_markers *markers, uint32_t lane, struct json *json);
/* Adds the markers' schemas. */
void firefox_markers_describe(const struct timeline *timeline, struct json *json);
