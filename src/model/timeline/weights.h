/* The weight that each sample, wait and slice of a timeline has in a measure, and their sums. */
#pragma once

#include "model/timeline/timeline.h"

/* One row's part. It is negative where a slice takes its time from the one around it. */
struct weighing {
	struct row_header at;
	uint32_t stack;
	label_set_id labels;
	double count;
	double weight; /* in the measure's unit */
};

typedef VECTOR(struct weighing) weighing_vector;

/* Visits every weighing of a measure. A thread's timestamped ones come in time order. */
void timeline_weigh(const struct timeline *timeline, uint32_t measure, weighing_vector *weighings);

struct stack_sum {
	uint32_t lane;
	uint32_t stack;
	label_set_id labels;
	/* The key ends here. */
	double count;
	double weight;
};

typedef INTERN_TABLE(struct stack_sum) stack_sums;

/* Rows that differ only in their labels stay apart if `keeps_labels`. */
void timeline_add_up(const struct timeline *timeline, uint32_t measure, bool keeps_labels,
		     stack_sums *sums);

/* A row's `count` or `period` as a number. */
double timeline_amount(const struct timeline *timeline, const struct timeline_sample *sample,
		       uint64_t amount);
