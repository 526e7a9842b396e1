/* The buckets of quantize(), lquantize() and llquantize(), and DTrace's text histogram of them. */
#pragma once

#include "dtrace/run/aggregations.h"

/* `row` may be NULL, for one that is empty. */
void d_print_histogram(struct buffer *out, const struct d_table *table, const struct d_row *row);
/* The least and the greatest value that fall in a bucket. */
void d_bucket_bounds(const struct d_aggregation *aggregation, int64_t label, int64_t *least,
		     int64_t *most);
