/* Spans, calls, waits and events as the Firefox Profiler's markers. */
#pragma once

#include "formats/export/firefox_tables.h"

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
