/*
 * Each thread's writer set: one writer for each channel slot.
 *
 * A signal handler that interrupts an event gets a nested set, with chunks of its own, so the two
 * never share a half-written record.
 */
#pragma once

#include "trace/process.h"

struct writer_set {
	const void *owner;   /* the address of its thread's own_set; NULL if the set is free */
	uint64_t generation; /* in which the writers' pools were last checked */
	uint32_t epoch;
	bool is_busy;
	const uint32_t *cpu; /* rseq's cpu_id, which the kernel keeps up to date; or NULL */
	struct writer_set *nested;
	struct thread_record thread;
	uint64_t user_namespace; /* the inode of the one that the ids in `thread` are of, or 0 */
	struct writer writers[SLOT_COUNT];
};

/* The calling thread's outermost set. In a child of fork it points to a set of another epoch. */
extern __thread struct writer_set *own_set __attribute__((tls_model("initial-exec")));

void writer_sets_init(void);
/* Call it before the library is unloaded. */
void writer_sets_deinit(void);

/* Marks an up-to-date set of the calling thread busy, and returns it; or NULL. */
struct writer_set *writer_set_enter(void);
void writer_set_leave(struct writer_set *set);
/* False if the event is lost, which has then been counted. */
bool writer_set_make_room(struct writer_set *set, unsigned slot, uint64_t size);
/* Counts an event as lost because its thread got no writer set. */
void writer_sets_count_lost(uint32_t slots);
