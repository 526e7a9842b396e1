/* A table of what changed between two profiles. Each is taken as 100%, so their lengths may differ.
 */
#pragma once

#include "analysis/report_entries.h"
#include "base/output.h"

struct diff_side {
	const char *name;
	const struct stack_counts *stack_counts;
	uint16_t event;
};

/* perf's names for what is worked out from the two sides. The largest comes first. */
enum diff_compute {
	COMPUTE_DELTA_ABS, /* of the shares, ranked without the sign */
	COMPUTE_DELTA,
	COMPUTE_RATIO, /* of the periods */
};

struct diff_style {
	struct report_grouping grouping;
	enum diff_compute compute;
	double least_points; /* rows whose share changes by less are left out */
	bool ranks_by_before;
	bool hides_new;
	bool shows_periods;
	const char *separator; /* between the columns, in place of padding; or NULL */
};

void diff_write(const struct diff_side sides[2], const struct diff_style *style,
		struct output *output);
