/*
 * What a thread writes with. A signal handler that interrupts an event gets a lane of its own, with
 * its own chunks, so the two never share anything that is half done.
 */
#pragma once

#include "trace/process.h"

struct lane {
	const void *owner;   /* the address of its thread's own_lane; NULL if it is free */
	uint64_t generation; /* in which its writers' pools were last checked */
	uint32_t epoch;
	bool is_busy;
	const uint32_t *cpu; /* where the kernel keeps that up to date; or NULL */
	struct lane *nested;
	struct thread_record thread;
	struct writer writers[SLOT_COUNT];
};

/* In a child of fork it points to a lane of another epoch. */
extern __thread struct lane *own_lane __attribute__((tls_model("initial-exec")));

void lanes_init(void);
/* For a library that is about to be unloaded. */
void lanes_deinit(void);

/* One that is up to date and now busy, or NULL. */
struct lane *lane_enter(void);
void lane_leave(struct lane *lane);
/* False if the event is lost, which has then been counted. */
bool lane_make_room(struct lane *lane, unsigned slot, uint64_t size);
/* For an event that has no lane. */
void lanes_count_lost(uint32_t slots);
