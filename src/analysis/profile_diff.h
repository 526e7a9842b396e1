/*
 * Compares two profiles row by row, as `perf diff` does. Each is taken as 100%, so their lengths
 * may differ.
 */
#pragma once

#include "analysis/report/report_entries.h"

struct diff_side {
	const char *name;
	const struct stack_counts *stack_counts;
	uint16_t event;
};

/* perf's --compute: the figure that ranks the rows, the largest first. */
enum diff_compute {
	COMPUTE_DELTA_ABS, /* of the shares, ranked without the sign */
	COMPUTE_DELTA,
	COMPUTE_RATIO, /* of the periods */
};

struct diff_options {
	struct report_grouping grouping;
	enum diff_compute compute;
	double least_points; /* rows whose share changes by less are left out */
	bool ranks_by_before;
	bool hides_new;
};

/* Each pair is before and after. */
struct diff_row {
	string_id cells[SORT_KEY_LIMIT]; /* in the diff's `texts` */
	/* The key ends here. */
	double shares[2]; /* in percent */
	double periods[2];
	double rank;
};

struct profile_diff {
	struct strings texts;
	INTERN_TABLE(struct diff_row) rows; /* by rank */
};

void profile_diff_init(struct profile_diff *diff, const struct diff_side sides[2],
		       const struct diff_options *options);
void profile_diff_deinit(struct profile_diff *diff);

/* In percentage points. */
double diff_row_delta(const struct diff_row *row);
/* Below 0 if a side lacks the row. */
double diff_row_ratio(const struct diff_row *row);
