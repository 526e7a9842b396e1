/* Groups one event's samples into the rows of a report. */
#pragma once

#include "analysis/report/sort_keys.h"

/* A stack in which an entry appears, at its outermost place there. */
struct appearance {
	size_t first_name; /* the stack's innermost, in `paths` */
	uint32_t length;
	uint32_t place;
	uint64_t period;
	uint64_t samples;
	bool is_self; /* the sample fell in the entry itself */
};

struct report_entry {
	string_id cells[SORT_KEY_LIMIT];
	/* The key ends here. */
	string_id function; /* the full name of the first frame that it stood for */
	uint64_t self_samples;
	uint64_t self_period;
	uint64_t total_period; /* with all that it calls, each stack counted once */
	const struct stack_count *counted_for;
	VECTOR(struct appearance) appearances;
};

struct report_grouping {
	struct sort_order order;
	bool counts_children;
	bool keeps_paths; /* for trees */
	size_t depth;	  /* if not 0, only so many of the keys count, and the other cells are 0 */
};

struct report_entries {
	INTERN_TABLE(struct report_entry) entries; /* the largest first */
	id_vector paths;			   /* the frames' names, for the appearances */
};

void report_entries_init(struct report_entries *report, const struct stack_counts *stack_counts,
			 uint16_t event, struct report_grouping grouping,
			 struct frame_cache *cache);
void report_entries_deinit(struct report_entries *report);
