/* The text of `sonde diff`: a table of what changed between two profiles. */
#pragma once

#include "analysis/profile_diff.h"
#include "base/output.h"

struct diff_style {
	struct diff_options options;
	bool shows_periods;
	const char *separator; /* between the columns, in place of padding; or NULL */
};

void diff_write(const struct diff_side sides[2], const struct diff_style *style,
		struct output *output);
