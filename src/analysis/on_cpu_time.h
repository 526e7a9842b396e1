/* Sets each thread's measured time on a CPU against its samples, for the wall clock. */
#pragma once

#include "base/map.h"
#include "model/wait.h"

/* Time on a CPU, of one thread or of a pool of brief ones. */
struct running_sums {
	uint64_t measured; /* in nanoseconds */
	uint64_t sampled;  /* in the event's unit */
};

/* A thread under all its names, whatever the filter. */
struct thread_clock {
	uint64_t process; /* from process_key() and thread_key() */
	uint64_t thread;
	/* The key ends here. */
	struct running_sums own;
	uint64_t waiting;
	string_id name; /* when it was last measured */
	/* Set when it is settled. */
	struct running_sums pool; /* its own, unless it is brief */
	bool lacks_samples;	  /* the pool does, so its samples stand only for themselves */
};

/* All zeroes but the profile is empty. */
struct running_time {
	const struct profile *profile;
	TABLE(struct thread_clock) clocks;
	struct map measured_pids;
	uint16_t event; /* of its samples */
	bool has_not_sampled_rows;
};

void running_time_deinit(struct running_time *time);
void running_time_add_sample(struct running_time *time, const struct sample *sample);
void running_time_add_wait(struct running_time *time, const struct wait *wait);
void running_time_add_totals(struct running_time *time, const struct thread_totals *totals);
/* Call it once all has been added, and before any of those below. */
void running_time_settle(struct running_time *time);

/* The nanoseconds that samples of a thread with this period stand for. */
uint64_t running_time_of_samples(struct running_time *time, thread_id thread, uint64_t period);
/* The part of a thread's `measured` time that no sample stands for. */
uint64_t running_time_left_over(struct running_time *time, thread_id thread, uint64_t measured);
/* Whether that part is NOT_SAMPLED_NAME. Otherwise the thread had no sample by chance. */
bool running_time_lacks_samples(struct running_time *time, thread_id thread);
/* Whether the time of a NOT_SAMPLED_NAME row of this thread is in some thread's measured time. */
bool running_time_is_measured(struct running_time *time, thread_id thread);
