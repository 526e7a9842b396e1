/* The columns by which a report can group samples, under perf's names. */
#pragma once

#include "views/tally.h"

#define SORT_KEY_LIMIT 8
#define SORT_KEY_NAMES "comm, dso, symbol, pid, tid, tgid, cpu, srcline, srcfile, caller, reason"

struct sort_key {
	const char *name;
	const char *heading;
	/* One of these gives the text of a cell. */
	string_id (*of_row)(struct frame_cache *cache, const struct tally_row *row);
	string_id (*of_frame)(struct frame_cache *cache, const struct frame *frame);
};

struct sort_order {
	const struct sort_key *keys[SORT_KEY_LIMIT];
	size_t count;
};

/* Adds the keys of a comma-separated list. */
MUST_CHECK struct error *sort_order_parse(struct sort_order *order, const char *list);
/* 0 if that column is not about frames. */
string_id sort_order_frame_cell(const struct sort_order *order, size_t column,
				struct frame_cache *cache, const struct frame *frame);
bool sort_order_shows_commands(const struct sort_order *order);
/* Whether it needs more than the innermost function. */
bool sort_order_uses_source(const struct sort_order *order);
