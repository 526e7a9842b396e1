/*
 * A set of perf counting events: one for each event that was asked for, on one thread or one CPU.
 */
#pragma once

#include "capture/sampling.h"
#include "model/counts.h"

struct counter {
	int fd; /* -1 if it was refused, or has been retired */
	size_t event;
	bool is_leader;
	bool is_refused;
	bool is_dummy; /* it only measures time on one CPU of that event's PMU */
	struct counter_reading last;
	struct counter_reading unread;
};

struct counter_set {
	int cpu;
	uint64_t generation; /* of that CPU */
	bool is_retired;
	VECTOR(struct counter) counters;
};

struct event_state {
	bool lacks_kernel;
	bool is_unsupported; /* by some CPU or thread that should have it */
	size_t first_of_pmu; /* the first event with the same core PMU */
	id_vector pmu_cpus;  /* in that first event alone, if the target is tasks */
};

typedef VECTOR(struct counter_set) counter_sets;

/* What all sets share. */
struct counted_events {
	const event_choices *events;
	struct event_state *states; /* one for each */
	bool inherits;
	bool inherits_threads_only;
	bool awaits_exec;
	bool has_started;
};

/* Borrows the events. The caller sets the flags. */
void counted_events_init(struct counted_events *counted, const event_choices *events);
void counted_events_deinit(struct counted_events *counted);
/* Call it before opening sets on threads. */
void counted_events_find_pmu_cpus(struct counted_events *counted);

/*
 * Opens the counters of a set that has only its CPU and generation. The error has the errno, and so
 * tells a task that is gone or a CPU that is offline; the set is then left empty.
 */
MUST_CHECK struct error *counter_set_open(struct counter_set *set, struct counted_events *counted,
					  struct perf_scope scope);
void counter_set_deinit(struct counter_set *set);

void counter_set_start(const struct counter_set *set);
/* Brings each counter's `unread` up to date. */
void counter_set_fetch(struct counter_set *set);
/* Closes the counters, and keeps what they have counted. */
void counter_set_retire(struct counter_set *set);
