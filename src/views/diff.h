/* A table of what changed between two profiles. Each is taken as 100%, so their lengths may differ.
 */
#pragma once

#include "base/output.h"
#include "views/report_entries.h"

struct diff_side {
	const char *name;
	const struct tally *tally;
	uint16_t event;
};

/* Rows that change by less than `least_points` are left out. */
void diff_write(const struct diff_side sides[2], struct report_grouping grouping,
		double least_points, struct output *output);
