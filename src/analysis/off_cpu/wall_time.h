/*
 * Off-CPU and wall-clock time. It adds up waits, and for the wall clock CPU samples too, and then
 * fills stack counts with microseconds, which every view of samples can show. A wait's stack ends
 * in a pseudo-frame that names its reason.
 */
#pragma once

#include "analysis/off_cpu/on_cpu_time.h"
#include "analysis/stack_counts.h"
#include "model/identity/thread_identity.h"
#include "model/wait.h"

#define LONGEST_WAITS_KEPT 10
#define WAIT_STATES "SDRTI"

enum time_view {
	VIEW_SAMPLES, /* CPU samples alone, with no struct wall_time */
	VIEW_OFF_CPU,
	VIEW_WALL,
};

/* A zeroed struct filters nothing. */
struct wall_time_options {
	enum time_view view;
	uint64_t least_length;
	uint32_t reasons; /* a bit for each */
	uint32_t states;  /* a bit for each place in WAIT_STATES */
	bool hides_idle;
	bool shows_wakers;
	bool shows_inlined;
};

/* The sums of the waits or samples that have one key. */
struct wall_time_row {
	thread_id thread;
	stack_id stack;
	thread_id waker;
	stack_id waker_stack;
	uint32_t cpu;
	uint8_t activity; /* see struct stack_count */
	uint8_t is_cut;
	uint8_t is_waker_cut;
	char state;
	uint64_t slice; /* see struct stack_count */
	/* The key ends here. */
	uint64_t running;
	struct wait_time waiting;
	uint64_t unfiltered; /* waiting before the filters, for --hide-idle */
	double count;	     /* of waits, with those that sampled ones stand for */
	VECTOR(struct wait) longest;
};

struct wall_time {
	struct wall_time_options options;
	struct profile *profile;
	const struct filter *filter;
	struct stack_counts *stack_counts;
	INTERN_TABLE(struct wall_time_row) rows;
	struct on_cpu_time on_cpu_time;
	/* Set by wall_time_finish(). */
	uint16_t event;
	uint64_t running;
	struct wait_time waiting;
	size_t idle_threads;
	bool has_waker_stacks;
	bool has_too_many_slices; /* so some waits are missing */
};

/* Borrows the profile and the empty stack counts, and applies their filter in their place. */
void wall_time_init(struct wall_time *wall_time, struct wall_time_options options,
		    struct profile *profile, struct stack_counts *stack_counts);
void wall_time_deinit(struct wall_time *wall_time);
struct sample_sink wall_time_sink(struct wall_time *wall_time);

/*
 * The time that one sample, wait or thread's totals adds. Call these only after all input has been
 * added and `on_cpu_time` is settled.
 */
uint64_t wall_time_weigh_sample(struct wall_time *wall_time, const struct sample *sample);
struct wait_time wall_time_weigh_wait(const struct wall_time *wall_time, const struct wait *wait);
struct thread_totals wall_time_weigh_totals(struct wall_time *wall_time,
					    const struct thread_totals *totals);

/*
 * Fills the stack counts. Call it once the profile is symbolized. Only the rows that pass every
 * filter remain.
 */
void wall_time_finish(struct wall_time *wall_time);
/* A line of totals for a report's header. The caller frees it. */
char *wall_time_describe(const struct wall_time *wall_time);

static inline uint64_t wall_time_row_time(const struct wall_time_row *row)
{
	return row->running + wait_time_sum(row->waiting);
}

static inline uint64_t microseconds_of(uint64_t nanoseconds)
{
	return (nanoseconds + 500) / 1000;
}
