/*
 * Prints counters in the three layouts of `perf stat`: plain text, separated values (-x) and JSON
 * Lines (-j).
 */
#pragma once

#include "base/buffer.h"
#include "model/counts.h"

struct count_style {
	const char *separator; /* NULL unless it is to be separated values */
	bool is_json;
};

struct count_table {
	const char *target;
	const count_vector *counts;
	const thread_count_vector *threads; /* if not NULL, these are shown instead */
	struct series elapsed;		    /* in seconds, for each run */
	bool has_cpu_times;
	double user_seconds;
	double system_seconds;
};

void count_table_write(const struct count_table *table, struct count_style style,
		       struct buffer *out);
/* The counts of one interval, which ended `time` seconds after the start. */
void count_table_write_interval(const struct count_table *table, struct count_style style,
				double time, bool is_first, struct buffer *out);
