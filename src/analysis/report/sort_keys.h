/* Sort keys: what `report --sort` can group samples by, under perf's names. */
#pragma once

#include "analysis/stack_counts.h"

#define SORT_KEY_LIMIT 8
#define SORT_KEY_NAMES "comm, dso, symbol, pid, tid, tgid, cpu, srcline, srcfile, caller, reason"

struct sort_key {
	const char *name;
	const char *heading;
	/* One of these gives the text of a cell. */
	string_id (*of_row)(struct frame_cache *cache, const struct stack_count *row);
	string_id (*of_frame)(struct frame_cache *cache, const struct frame *frame);
};

/* These need stack counts that are divided by a time quantum. */
extern const struct sort_key time_key;
extern const struct sort_key nanosecond_time_key;

struct sort_order {
	const struct sort_key *keys[SORT_KEY_LIMIT];
	size_t count;
};

/* The key or field of perf's that starts with `name`, in either case; or NULL. */
const char *sort_key_full_name(const char *name);
/* One of SORT_KEY_NAMES, by its name or as perf abbreviates it; or NULL. */
const struct sort_key *sort_key_find(const char *name);
/* The error for an unknown key. `choices` lists the names that would do. */
MUST_CHECK struct error *sort_key_refuse(const char *name, const char *choices);
/* The order of two of its cells, as perf sorts by the key. */
int sort_key_compare(const struct sort_key *key, const char *left, const char *right);

/* Sets `column` to the key's place. A key is added only once. */
MUST_CHECK struct error *sort_order_add(struct sort_order *order, const struct sort_key *key,
					size_t *column);
/* Adds the keys of a comma-separated list, for a view that has no time slices. */
MUST_CHECK struct error *sort_order_parse(struct sort_order *order, const char *list);
/* 0 if that column is not about frames. */
string_id sort_order_frame_cell(const struct sort_order *order, size_t column,
				struct frame_cache *cache, const struct frame *frame);
bool sort_order_shows_commands(const struct sort_order *order);
/* Whether a key needs lines or inlined functions, and not only the symbol. */
bool sort_order_uses_source(const struct sort_order *order);
