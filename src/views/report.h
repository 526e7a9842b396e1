/* The text report, in perf's layout. */
#pragma once

#include "base/output.h"
#include "views/sort_keys.h"

enum report_tree {
	TREE_NONE,
	TREE_CALLER_FIRST,
	TREE_CALLEE_FIRST,
};

struct report_style {
	struct sort_order order;
	bool shows_children;
	bool shows_sample_counts;
	bool shows_inlined;
	bool shows_notes; /* else the caller has said them */
	enum report_tree tree;
	double least_tree_percent;
	double least_entry_percent;
	const char *time_summary; /* if the tally is a timesheet's: the line above the table */
	size_t entry_limit;	  /* 0 for none */
};

/* Where, when and how the recording was made. */
void report_write_header(const struct tally *tally, struct output *output);
/* A table for each event. Returns the number of entries. */
size_t report_write(const struct tally *tally, const struct report_style *style,
		    struct output *output);
