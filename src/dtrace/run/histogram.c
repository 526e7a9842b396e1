#include "dtrace/run/histogram.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define BAR_WIDTH 40
#define LARGEST_POWER (1LL << 62)
#define LABEL_SIZE 40

/* quantize() is llquantize() with one step for each power of two. */
static struct d_scale scale_of(const struct d_aggregation *aggregation)
{
	return aggregation->function == D_QUANTIZE ? (struct d_scale){ 1, LARGEST_POWER, 1, 2 }
						   : aggregation->scale;
}

static bool is_linear(const struct d_scale *scale)
{
	return !scale->factor;
}

/* The label of the bucket that holds a size, and that of the next one away from 0. */
static void log_bucket(const struct d_scale *scale, int64_t size, int64_t *label, int64_t *next)
{
	int64_t floor = scale->base;

	*label = size < scale->base ? 0 : scale->limit;
	*next = size < scale->base ? scale->base : scale->limit;
	if (size < scale->base || size >= scale->limit)
		return;
	while (size >= floor * scale->factor)
		floor *= scale->factor;
	int64_t step = MAX(floor * scale->factor / scale->step, 1);

	*label = MAX(size - size % step, floor);
	*next = size - size % step + step;
}

/* The neighbouring bucket, or the same one at an end. */
static int64_t neighbour(const struct d_scale *scale, int64_t label, int direction)
{
	int64_t own;
	int64_t next;

	if (is_linear(scale) && direction > 0)
		return label < scale->base ? scale->base : MIN(label + scale->step, scale->limit);
	if (is_linear(scale))
		return MAX(label - scale->step, scale->base - 1);
	bool is_outwards = !label || (label > 0) == (direction > 0);

	log_bucket(scale, llabs(label) - !is_outwards, &own, &next);
	return is_outwards ? direction * next : -direction * own;
}

void d_bucket_bounds(const struct d_aggregation *aggregation, int64_t label, int64_t *least,
		     int64_t *most)
{
	struct d_scale scale = scale_of(aggregation);
	int64_t below = neighbour(&scale, label, -1);
	int64_t above = neighbour(&scale, label, 1);

	*least = below == label ? INT64_MIN : is_linear(&scale) || label > 0 ? label : below + 1;
	*most = above == label ? INT64_MAX : is_linear(&scale) || label >= 0 ? above - 1 : label;
}

static void append_label(struct buffer *out, const struct d_aggregation *aggregation, int64_t label)
{
	const struct d_scale *scale = &aggregation->scale;
	const char *relation = "";
	char text[LABEL_SIZE];

	if (aggregation->function != D_QUANTIZE && label == scale->limit) {
		relation = ">= ";
	} else if (aggregation->function == D_LLQUANTIZE && label == -scale->limit) {
		relation = "<= ";
	} else if (is_linear(scale) ? aggregation->function == D_LQUANTIZE && label < scale->base
				    : !label && scale->base > 1) {
		relation = is_linear(scale) ? "< " : "abs() < ";
		label = scale->base;
	}
	snprintf(text, sizeof(text), "%s%" PRId64, relation, label);
	buffer_format(out, "%16s ", text);
}

struct shape {
	long double total;
	bool has_positives;
	bool has_negatives;
};

/* Bars grow to the right of the axis, and those of negative counts to its left. */
static void append_bar(struct buffer *out, int64_t count, struct shape shape)
{
	static const char marks[] = "@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@";
	int left = !shape.has_negatives ? 0 : shape.has_positives ? BAR_WIDTH / 2 : BAR_WIDTH;
	int right = BAR_WIDTH - left;
	int length =
		count ? (int)(fabsl((long double)count) * MAX(left, right) / shape.total + 0.5L)
		      : 0;

	buffer_format(out, "%*.*s|%-*.*s", left, count < 0 ? length : 0, marks, right,
		      count > 0 ? length : 0, marks);
}

void d_print_histogram(struct buffer *out, const struct d_table *table, const struct d_row *row)
{
	struct d_scale scale = scale_of(table->aggregation);
	const struct d_bucket *bucket = row ? row->buckets.items : NULL;
	size_t left = row ? row->buckets.count : 0;
	struct shape shape = { 0 };
	/* An empty histogram shows three buckets. */
	int64_t first = is_linear(&scale)			     ? scale.base
			: table->aggregation->function == D_QUANTIZE ? 0
								     : scale.base;
	int64_t last = first;

	for (size_t i = 0; i < left; i++) {
		if (!bucket[i].count)
			continue;
		first = shape.total > 0 ? first : bucket[i].label;
		last = bucket[i].label;
		shape.total += fabsl((long double)bucket[i].count);
		shape.has_positives |= bucket[i].count > 0;
		shape.has_negatives |= bucket[i].count < 0;
	}
	last = neighbour(&scale, last, 1);
	buffer_format(out, "\n%16s %41s %-9s\n", "value",
		      "------------- Distribution -------------", "count");
	for (int64_t label = neighbour(&scale, first, -1);; label = neighbour(&scale, label, 1)) {
		for (; left && bucket->label < label; left--)
			bucket++;
		int64_t count = left && bucket->label == label ? bucket->count : 0;

		append_label(out, table->aggregation, label);
		append_bar(out, count, shape);
		buffer_format(out, " %-9" PRId64 "\n", count / table->divisor);
		if (label >= last)
			return;
	}
}
