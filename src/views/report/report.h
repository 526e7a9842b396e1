/* The text report, in perf's layout. */
#pragma once

#include "analysis/report/report_fields.h"
#include "base/output.h"
#include "views/report/report_tree.h"

struct report_style {
	struct report_fields fields;
	bool counts_children;
	bool is_hierarchy;
	bool shows_inlined;
	bool shows_notes;      /* else the caller has printed them */
	const char *separator; /* between the columns, in place of padding; or NULL */
	struct tree_style tree;
	double least_entry_percent;
	const char *time_summary; /* for wall time: the line above the table */
	size_t entry_limit;	  /* of a flat table; 0 for none */
};

/* Where, when and how the recording was made. */
void report_write_header(const struct stack_counts *stack_counts, struct output *output);
/* A table for each event. Returns the number of entries. */
size_t report_write(const struct stack_counts *stack_counts, const struct report_style *style,
		    struct output *output);
