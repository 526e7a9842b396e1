/* Writes a timeline as one self-contained HTML page. page/ has its HTML, CSS and JavaScript. */
#pragma once

#include "analysis/annotate/source_age.h"
#include "model/timeline/timeline.h"
#include "views/flame/flame.h"

/* Rows of each kind, and stack frames, that a page holds unless the user says otherwise. */
#define PAGE_LIMIT 2000000

/* All zeroes is the default. */
struct page_style {
	struct flame_style flame;
	const char *measure; /* what the flame graph shows first, by name */
	const char *weight;  /* "samples" or "period" */
	uint64_t limit;
	int source_root;		 /* of the source files, or OWN_ROOT */
	source_warnings source_warnings; /* borrowed */
	bool hides_source;
	bool shows_lines;
	bool opens_at_flame;
};

/* Numbers of source files. */
struct page_sources {
	unsigned shown;
	unsigned withheld; /* from the user who ran sudo */
};

/* Reduces the finished timeline first, if it is over the limit. */
struct page_sources page_write(struct timeline *timeline, const struct page_style *style,
			       struct output *output);
