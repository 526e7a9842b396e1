/*
 * Converts CPU samples to nanoseconds for the wall-clock view, by scaling each thread's samples to
 * the on-CPU time that the scheduler measured.
 */
#pragma once

#include "base/map.h"
#include "model/wait.h"

/* Time on a CPU, of one thread or of a pool of brief ones. */
struct on_cpu_sums {
	uint64_t measured; /* in nanoseconds */
	uint64_t sampled;  /* in the event's unit */
};

/* One thread's sums, under all its names and before any filter. */
struct thread_clock {
	uint64_t process; /* from process_key() and thread_key() */
	uint64_t thread;
	/* The key ends here. */
	struct on_cpu_sums own;
	uint64_t waiting;
	string_id name; /* when it was last measured */
	/* Set by on_cpu_time_settle(). */
	struct on_cpu_sums pool; /* its own, unless it is brief */
	bool lacks_samples;	 /* the pool does, so its samples stand only for themselves */
};

/* Set `profile`, and zero the rest. */
struct on_cpu_time {
	const struct profile *profile;
	INTERN_TABLE(struct thread_clock) clocks;
	struct map measured_pids;
	uint16_t event; /* of its samples */
	bool has_not_sampled_rows;
};

void on_cpu_time_deinit(struct on_cpu_time *time);
void on_cpu_time_add_sample(struct on_cpu_time *time, const struct sample *sample);
void on_cpu_time_add_wait(struct on_cpu_time *time, const struct wait *wait);
void on_cpu_time_add_totals(struct on_cpu_time *time, const struct thread_totals *totals);
/* Call it after the last addition, and before any of the functions below. */
void on_cpu_time_settle(struct on_cpu_time *time);

/* The nanoseconds that samples of a thread with this period stand for. */
uint64_t on_cpu_time_of_samples(struct on_cpu_time *time, thread_id thread, uint64_t period);
/* The part of a thread's `measured` time that no sample stands for. */
uint64_t on_cpu_time_left_over(struct on_cpu_time *time, thread_id thread, uint64_t measured);
/*
 * Whether the left-over time is shown as NOT_SAMPLED_NAME. Otherwise the thread had no sample by
 * chance.
 */
bool on_cpu_time_lacks_samples(struct on_cpu_time *time, thread_id thread);
/* Whether the time of a NOT_SAMPLED_NAME row of this thread is in some thread's measured time. */
bool on_cpu_time_is_measured(struct on_cpu_time *time, thread_id thread);
