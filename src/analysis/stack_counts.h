/* Adds up the samples that pass a filter, by ids alone. Every view starts from one. */
#pragma once

#include "analysis/coverage.h"
#include "analysis/filter.h"

struct tally_row {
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

struct tally {
	const struct profile *profile;
	const struct filter *filter;
	TABLE(struct tally_row) rows;
	struct coverage coverage;
	uint64_t rejected;
	uint64_t time_quantum; /* the length of a time slice; 0 adds up all times */
};

/* Borrows both. */
void tally_init(struct tally *tally, const struct profile *profile, const struct filter *filter);
/* The rows of `source` that pass a filter with no times. It has no coverage. */
void tally_init_narrowed(struct tally *tally, const struct tally *source,
			 const struct filter *filter);
void tally_deinit(struct tally *tally);
struct sample_sink tally_sink(struct tally *tally);
/* Adds a row past the filter and the coverage. */
void tally_add(struct tally *tally, struct tally_row row);

/* As in perf, slices start at multiples of the quantum on the recording's clock. */
static inline uint64_t tally_time_slice(const struct tally *tally, uint64_t time)
{
	return tally->time_quantum && time ? time - time % tally->time_quantum + 1 : 0;
}

static inline const char *activity_name(uint8_t activity)
{
	return activity ? wait_reason_name(activity - 1) : "running";
}

/* The sums for one event. Only `samples` and `period` are set. */
struct tally_row tally_total(const struct tally *tally, uint16_t event);

/* The same sum of samples, in its two parts. */
struct sample_counts {
	uint64_t taken;
	uint64_t not_sampled;
};

struct sample_counts tally_count_samples(const struct tally *tally, uint16_t event);
bool tally_row_is_not_sampled(const struct tally *tally, const struct tally_row *row);
/* Appends the separator and the share that was not sampled, unless there is none. */
void sample_counts_append_share(struct sample_counts counts, const char *separator,
				struct buffer *out);
