/* Ranks a profile's waits: the longest ones, and which thread woke which. */
#pragma once

#include "analysis/frames.h"
#include "analysis/off_cpu/wall_time.h"

typedef VECTOR(struct wait) ranked_waits;

/* Fills an empty vector with at most LONGEST_WAITS_KEPT, the longest first. */
void wait_ranking_longest(const struct wall_time *wall_time, ranked_waits *waits);

/* The wakeups that have all these names in common. The names are in the frame cache. */
struct wakeup_pair {
	string_id waker_name;
	string_id waker_function; /* "-" if the waker's stack was not recorded */
	string_id woken_name;
	string_id reason;
	string_id woken_function;
	/* The key ends here. */
	thread_id waker; /* either is 0 for several threads of one name */
	thread_id woken;
	uint64_t blocked; /* nanoseconds */
	double count;
};

typedef INTERN_TABLE(struct wakeup_pair) wakeup_pairs;

/* Fills an empty table, the most blocked time first. */
void wait_ranking_wakeups(const struct wall_time *wall_time, struct frame_cache *cache,
			  wakeup_pairs *pairs);
