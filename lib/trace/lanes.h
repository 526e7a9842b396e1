/*
 * Each thread's writer set: one writer for each channel slot.
 *
 * A signal handler that interrupts an event gets a nested set, with chunks of its own, so the two
 * never share a half-written record.
 */
#pragma once

#include "trace/process.h"

struct lane {
	const void *owner;   /* the address of its thread's own_set; NULL if the set is free */
	uint64_t generation; /* in which the writers' pools were last checked */
	uint32_t epoch;
	bool is_busy;
	const uint32_t *cpu; /* rseq's cpu_id, which the kernel keeps up to date; or NULL */
	struct lane *nested;
	struct thread_record thread;
	struct writer writers[SLOT_COUNT];
};

/* The calling thread's outermost set. In a child of fork it points to a set of another epoch. */
extern __thread struct lane *own_lane __attribute__((tls_model("initial-exec")));

void lanes_init(void);
/* Call it before the library is unloaded. */
void lanes_deinit(void);

/* Marks an up-to-date set of the calling thread busy, and returns it; or NULL. */
struct lane *lane_enter(void);
void lane_leave(struct lane *lane);
/* False if the event is lost, which has then been counted. */
bool lane_make_room(struct lane *lane, unsigned slot, uint64_t size);
/* Counts an event as lost because its thread got no writer set. */
void lanes_count_lost(uint32_t slots);
