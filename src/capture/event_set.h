/* The perf events that are open on a target, and the rings, one for each CPU, that they share. */
#pragma once

#include "base/map.h"
#include "capture/sampling.h"
#include "capture/target.h"

#define SLOW_FREQUENCY 49

typedef VECTOR(int) fd_vector;

struct event_set {
	const struct target *target;
	VECTOR(struct sampled_event) events;
	id_vector cpus;			/* all that are online */
	VECTOR(struct perf_ring) rings; /* in the same order */
	struct perf_event_attr tracker;
	fd_vector tracker_fds;
	fd_vector sampler_fds;
	fd_vector slow_fds; /* the same clock at SLOW_FREQUENCY, if it may slow down */
	fd_vector switch_fds;
	struct map by_id;	    /* the kernel's id of an open event to its sampled_event */
	int cgroup;		    /* the directory, or -1 */
	uint64_t unfiltered_cgroup; /* its id, if perf cannot keep to it and the samplers have to */
	bool may_miss_threads;
	bool only_follows;
	bool reports_switches;
	bool may_slow_down;
	bool is_slow;
	int child; /* the launched command, if that is the target; else 0 */
};

/* Settles which events can be had, and opens none yet. Call event_set_deinit() even after a
 * failure. */
MUST_CHECK struct error *event_set_init(struct event_set *set, const struct target *target,
					int child, const struct sampling_request *request);
void event_set_deinit(struct event_set *set);

/* Maps rings of `size`, or smaller if locked memory is short. */
MUST_CHECK struct error *event_set_map_rings(struct event_set *set, size_t size,
					     bool wakes_at_once);
/* Opens the events. Running targets are tracked from now on, but not yet sampled. */
MUST_CHECK struct error *event_set_open(struct event_set *set);
/* A launched command starts its own sampling when it calls exec. */
void event_set_start(const struct event_set *set);
/* Changes between the two clocks. */
void event_set_slow_down(struct event_set *set, bool is_slow);
void event_set_stop(const struct event_set *set);

/* The kernel's own counts. They include losses that no record has reported yet. */
struct event_totals {
	uint64_t first_event_count;
	uint64_t lost_samples; /* all 0 before Linux 6.0 */
	uint64_t lost_records;
	uint64_t lost_switches;
};

struct event_totals event_set_totals(const struct event_set *set);
/* The processes behind the target's pids and tids. */
void event_set_list_processes(const struct event_set *set, id_vector *pids);
