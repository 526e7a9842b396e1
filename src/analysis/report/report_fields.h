/* A report's columns and the order of its rows, as perf derives them from --sort and --fields. */
#pragma once

#include "analysis/report/report_entries.h"

#define REPORT_FIELD_NAMES SORT_KEY_NAMES ", time, overhead, overhead_children, sample, period"

enum field_kind {
	FIELD_KEY,
	FIELD_CHILDREN,
	FIELD_OVERHEAD,
	FIELD_MICROSECONDS, /* of waits, with those of the children if these are counted */
	FIELD_SAMPLES,
	FIELD_PERIOD,
	FIELD_KIND_COUNT,
};

struct field {
	enum field_kind kind;
	size_t key; /* for FIELD_KEY, its place in the sort order */
};

struct field_list {
	struct field items[SORT_KEY_LIMIT + FIELD_KIND_COUNT];
	size_t count;
};

struct report_fields {
	struct sort_order order;   /* the keys that group the samples */
	struct field_list columns; /* from the left */
	struct field_list ranking; /* what orders the rows, the weightiest first */
};

/* What the user asked for. Each list may be NULL, or start with '+' to add to the default. */
struct field_choices {
	const char *sort;
	const char *fields;
	const char *default_sort;
	bool shows_children;
	bool shows_microseconds;
	bool shows_samples;
	bool shows_period;
	bool shows_nanoseconds; /* in the key "time" */
};

MUST_CHECK struct error *report_fields_init(struct report_fields *fields,
					    struct field_choices choices);
/* The usual figures, and then the keys of `order`. The choices' lists play no part. */
void report_fields_init_plain(struct report_fields *fields, const struct sort_order *order,
			      struct field_choices choices);

bool field_list_has(const struct field_list *list, enum field_kind kind);
bool report_fields_have_time(const struct report_fields *fields);
/* Whether the largest row need not come first, or a figure stands among the keys. */
bool report_fields_are_rearranged(const struct report_fields *fields);

/* For any kind but FIELD_KEY. */
uint64_t field_value(enum field_kind kind, const struct report_entry *entry);
/* By the ranking: figures fall, and keys rise. */
int report_fields_compare(const struct report_fields *fields, const struct frame_cache *cache,
			  const struct report_entry *left, const struct report_entry *right);
