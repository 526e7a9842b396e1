/*
 * Pairs each thread's begins with their ends, into slices that nest.
 *
 * Traces are seldom whole: they start inside calls, lose events, and see longjmp(). So an end
 * closes the innermost open slice that it fits, and all inside that as unfinished. An end that fits
 * none is counted. Spans and calls each get a nesting of their own, since a span may begin in one
 * function and end in another.
 *
 * What is open when its thread exits or execs ends there, unfinished. A trace may show no more than
 * that the thread is about to exit, and then its last event is its end.
 */
#pragma once

#include "base/map.h"
#include "model/trace/trace_event.h"

#define DEEPEST_NESTING 10000
#define NO_THREADS_NOTE                                                                            \
	"the trace does not say whose its events are, so those of several threads may be paired "  \
	"wrongly; add the vtid context, or tid for the kernel's"

/* Sets of slice kinds. */
#define SPAN_SLICES (1U << SLICE_SPAN | 1U << SLICE_NAMED_SPAN)
#define CALL_SLICES (1U << SLICE_CALL | 1U << SLICE_SYSTEM_CALL | 1U << SLICE_KERNEL_WORK)

struct slice {
	uint64_t start;
	uint64_t length;
	uint64_t self;	  /* outside the slices in it */
	uint64_t serial;  /* of its begin, among all the events */
	stack_id stack;	  /* the slices around it, and itself */
	thread_id thread; /* under the name that it had in the outermost */
	uint32_t cpu;
	uint16_t depth;
	uint8_t kind; /* enum slice_kind */
	bool is_unfinished : 1;
	bool is_recursive : 1; /* one around it has the same location */
};

/* The caller sets the first four members, and zeroes the rest. */
struct nesting {
	struct profile *profile;
	unsigned kinds;
	/* Inner slices come before outer ones. `end` is NULL for one that is unfinished. */
	void (*accept)(void *context, const struct slice *slice, const struct trace_event *end);
	void *context;
	/* If set, slices are cut to this time, counted from the profile's start. */
	uint64_t from;
	uint64_t until;
	struct map threads;
	struct map processes; /* to the nests of their threads */
	uint64_t serial;
	uint64_t unpaired; /* begins and ends that became no slice */
	bool lacks_threads;
};

void nesting_deinit(struct nesting *nesting);

/* Call it with every event, in time order. */
void nesting_add(struct nesting *nesting, const struct trace_event *event);
/* What is still open lasts until the profile's end if it may hang, or else its thread's last event.
 */
void nesting_finish(struct nesting *nesting);
