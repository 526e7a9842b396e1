/*
 * Adds up the samples that pass a filter, by stack, thread, CPU and event. It needs no symbols.
 * report, fold, flame, annotate, diff and top all start from these counts.
 */
#pragma once

#include "analysis/coverage.h"
#include "analysis/filter.h"

struct stack_count {
	stack_id stack;
	thread_id thread;
	uint32_t cpu;
	uint16_t event;
	uint8_t is_cut;
	uint8_t activity; /* 0 for running; else the reason for a wait, plus one */
	uint64_t slice;	  /* its start in time, plus one; 0 if unknown, or without slices */
	/* The key ends here. */
	uint64_t samples;
	uint64_t period;
};

struct stack_counts {
	const struct profile *profile;
	const struct filter *filter;
	INTERN_TABLE(struct stack_count) rows;
	struct coverage coverage;
	uint64_t rejected;
	uint64_t time_quantum; /* the length of a time slice; 0 adds up all times */
};

/* Borrows both. */
void stack_counts_init(struct stack_counts *stack_counts, const struct profile *profile,
		       const struct filter *filter);
/* The rows of `source` that pass a filter with no times. It has no coverage. */
void stack_counts_init_narrowed(struct stack_counts *stack_counts,
				const struct stack_counts *source, const struct filter *filter);
void stack_counts_deinit(struct stack_counts *stack_counts);
struct sample_sink stack_counts_sink(struct stack_counts *stack_counts);
/* Adds a row past the filter and the coverage. */
void stack_counts_add(struct stack_counts *stack_counts, struct stack_count row);

/* As in perf, slices start at multiples of the quantum on the recording's clock. */
static inline uint64_t stack_counts_time_slice(const struct stack_counts *stack_counts,
					       uint64_t time)
{
	return stack_counts->time_quantum && time ? time - time % stack_counts->time_quantum + 1
						  : 0;
}

static inline const char *activity_name(uint8_t activity)
{
	return activity ? wait_reason_name(activity - 1) : "running";
}

/* The sums for one event. Only `samples` and `period` are set. */
struct stack_count stack_counts_total(const struct stack_counts *stack_counts, uint16_t event);

/* The same sum of samples, in its two parts. */
struct sample_counts {
	uint64_t taken;
	uint64_t not_sampled;
};

struct sample_counts stack_counts_samples(const struct stack_counts *stack_counts, uint16_t event);
bool stack_count_is_not_sampled(const struct stack_counts *stack_counts,
				const struct stack_count *row);
/* Appends the separator and the share that was not sampled, unless there is none. */
void sample_counts_append_share(struct sample_counts counts, const char *separator,
				struct buffer *out);
