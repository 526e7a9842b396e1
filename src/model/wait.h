/*
 * Off-CPU time: one wait of one thread, from leaving a CPU to getting one again. Like samples,
 * waits go into a sink and are not kept in the profile.
 */
#pragma once

#include "model/id_visitor.h"

/* Present if waits were recorded. Its value names the mechanism. */
#define METADATA_WAITS "waits"

/* The values are stored in recordings. */
enum wait_reason {
	REASON_OTHER,
	REASON_SLEEP,
	REASON_LOCK,
	REASON_DISK,
	REASON_NETWORK,
	REASON_PIPE,
	REASON_PAGE_FAULT,
	REASON_PREEMPTED,
	REASON_POLL,
	REASON_CHILD,
	REASON_STOPPED,
	REASON_UNKNOWN, /* nobody saw it */
	REASON_COUNT,
};

const char *wait_reason_name(enum wait_reason reason);

/* The states are the letters that ps shows, and this. */
#define STATE_UNKNOWN '?'

/* In nanoseconds. A wait is first blocked, and then runnable until it gets a CPU. */
struct wait_time {
	uint64_t blocked;
	uint64_t runnable;
};

static inline uint64_t wait_time_sum(struct wait_time time)
{
	return time.blocked + time.runnable;
}

struct wait {
	uint64_t start;
	struct wait_time length;
	struct wait_time
		weight; /* what it stands for: its length, unless short waits were sampled */
	thread_id thread;
	stack_id stack;	 /* 0 if it was not taken */
	thread_id waker; /* 0 if unknown; an interrupt is a thread with id 0, such as "[timer]" */
	stack_id waker_stack;
	label_set_id labels;
	uint32_t cpu; /* the CPU that the thread left */
	uint8_t cut;  /* enum cut */
	uint8_t waker_cut;
	uint8_t reason; /* enum wait_reason */
	char state;
	bool is_open; /* it was still under way; see model/open_waits.h */
};

static inline uint64_t wait_end(const struct wait *wait)
{
	return wait->start + wait_time_sum(wait->length);
}

static inline bool wait_is_sampled(const struct wait *wait)
{
	return wait->weight.blocked != wait->length.blocked ||
	       wait->weight.runnable != wait->length.runnable;
}

/* The part of a wait between two times, with its share of the weight. It may have no length. */
struct wait wait_clip(const struct wait *wait, uint64_t from, uint64_t until);
void wait_visit_ids(struct wait *wait, const struct id_visitor *visitor);

/* A thread's time outside its recorded waits, from the scheduler. One thread's totals add up. */
struct thread_totals {
	uint64_t time; /* when they were taken */
	uint64_t running;
	struct wait_time unrecorded; /* time whose records were lost */
	thread_id thread;
	uint32_t cpu;
};
