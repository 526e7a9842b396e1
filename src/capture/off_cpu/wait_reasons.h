/*
 * Classifies an off-CPU wait by the function names in its kernel stack. bpf_waits.c refines that by
 * the waker and iowait. A trace has no such stacks: analysis/trace/schedule.c goes by system calls.
 */
#pragma once

#include "model/wait.h"

/* REASON_OTHER if the name says nothing. */
enum wait_reason reason_of_function(const char *name);

/* Remembers the answer for each location. All zeroes is ready for use. */
struct reason_cache {
	VECTOR(uint8_t) by_location; /* the reason plus one */
};

void reason_cache_deinit(struct reason_cache *cache);
/* The innermost kernel function that tells decides, but a page fault outranks what it waits for. */
enum wait_reason reason_of_stack(struct reason_cache *cache, const struct profile *profile,
				 stack_id stack);
