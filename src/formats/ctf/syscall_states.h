/*
 * Tracks each thread's current system call through a CTF trace. That names a raw_syscalls number or
 * a nameless return, and tells when the thread exits or execs.
 */
#pragma once

#include "formats/ctf/known_events.h"

/* All zeroes knows no threads. */
struct ctf_syscall_states {
	struct map by_thread;
	struct map loaders; /* by process, the dynamic loader's address; not pointers */
};

void ctf_syscall_states_deinit(struct ctf_syscall_states *states);

/* Call it for every event, once `converted` has its thread. */
void ctf_syscall_states_follow(struct ctf_syscall_states *states, struct profile *profile,
			       const struct ctf_event *event, const struct ctf_known_event *known,
			       struct trace_event *converted);
