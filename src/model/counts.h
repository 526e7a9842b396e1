/* The results of `stat`: events that were counted rather than sampled, over one or more runs. */
#pragma once

#include "base/vector.h"

/* What read() gives for a perf event: its value, time_enabled and time_running. */
struct counter_reading {
	uint64_t value;
	uint64_t enabled; /* nanoseconds */
	uint64_t running; /* less than `enabled` if it had to share the hardware */
};

/* The mean and spread of a series. All zeroes is empty. */
struct series {
	uint64_t count;
	double mean;
	double squares; /* the sum of squared deviations from the mean */
};

struct count {
	const char *event;
	const char *unit; /* "" for none */
	int cpu;	  /* -1 for all together */
	bool is_supported;
	struct series values; /* scaled; one for each run in which it was counted */
	struct series running;
	struct series enabled;
};

typedef VECTOR(struct count) count_vector;

struct thread_counts {
	const char *name; /* NULL for what was counted in threads that are not known */
	int32_t tid;
	count_vector counts; /* of the same events in every thread */
};

typedef VECTOR(struct thread_counts) thread_count_vector;

void series_add(struct series *series, double value);
/* The standard error of the mean. */
double series_error(const struct series *series);

/* The value scaled for multiplexing: value * enabled / running. */
double counter_reading_scaled(struct counter_reading reading);
