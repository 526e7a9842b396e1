/*
 * The data in a page: a line of JSON for all that is small or text, and then the large tables,
 * column by column, as LEB128 numbers. src/views/html/page/data_reader.js reads it. A page carries
 * its own reader, so the two may change together freely.
 */
#pragma once

#include "base/json.h"
#include "views/html/page.h"

struct page_sources page_data_append_header(struct buffer *out, struct timeline *timeline,
					    const struct page_style *style, string_id title);
void page_data_append_tables(struct buffer *out, const struct timeline *timeline,
			     const struct page_style *style);
void page_data_add_enums(struct json *json);
/* For each source file that is at hand, the lines that frames name, and a few around them. */
struct page_sources page_data_add_sources(struct json *json, const struct timeline *timeline,
					  const struct page_style *style);
