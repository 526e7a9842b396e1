/* --time as perf has it: timestamps or percentages, which resolve only once the input is read. */
#pragma once

#include "analysis/filter.h"
#include "formats/import.h"

/* All zeroes leaves the filter as it is. */
struct perf_time {
	bool may_be_absolute; /* the filter's times were given without a unit */
	bool is_percent;
	double from_percent;
	double until_percent;
};

/* Sets the filter to times from the start, if the value can be read as such. */
MUST_CHECK struct error *perf_time_parse(struct perf_time *time, struct filter *filter,
					 const char *value);
/*
 * Call it with the profile that was read under the filter. If the value turns out to be in a form
 * of perf's, it corrects the filter and sets `has_changed`, and the input must be read again.
 */
MUST_CHECK struct error *perf_time_settle(struct perf_time *time, struct filter *filter,
					  const struct profile *profile, enum format format,
					  bool *has_changed);
/* The filter's times, spelled so that they count from the start. The caller frees it. */
char *perf_time_spell(const struct filter *filter);
