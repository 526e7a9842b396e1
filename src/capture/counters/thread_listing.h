/*
 * Lists a target's threads from /proc, to open counters on, and detects new ones that may have
 * inherited none.
 */
#pragma once

#include "capture/target/target.h"

struct listed_thread {
	uint32_t tid;
	uint32_t pid;
	bool is_named; /* and did not only come with a parent or a user */
};

typedef VECTOR(struct listed_thread) listed_threads;

struct thread_listing {
	const struct target *target;
	id_vector pids;
	id_vector refused_pids; /* the caller keeps here, in order, those that have no counters */
	id_vector racing_tids;	/* created while counters were being opened */
};

/* Borrows the target, and lists its processes. */
void thread_listing_init(struct thread_listing *listing, const struct target *target);
void thread_listing_deinit(struct thread_listing *listing);

/* List all before opening any counters, or a new thread might both inherit them and get its own. */
void thread_listing_threads(const struct thread_listing *listing, listed_threads *threads);
/* Call it once those threads have their counters. */
void thread_listing_find_new_threads(struct thread_listing *listing, const listed_threads *opened);
/* Lists the processes again. Returns whether some task may lack counters. */
bool thread_listing_update(struct thread_listing *listing);
