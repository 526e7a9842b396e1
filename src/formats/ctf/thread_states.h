/*
 * Completes an event with what only its values and its thread's earlier events can tell:
 * which system call a number or a nameless return stands for, and whether the thread ends or execs.
 */
#pragma once

#include "formats/ctf/known_events.h"

/* All zeroes knows no threads. */
struct ctf_thread_states {
	struct map by_thread;
	struct map loaders; /* by process, the dynamic loader's address; not pointers */
};

void ctf_thread_states_deinit(struct ctf_thread_states *states);

/* Give it every event, once that has its thread. */
void ctf_thread_states_follow(struct ctf_thread_states *states, struct profile *profile,
			      const struct ctf_event *event, const struct ctf_known_event *known,
			      struct trace_event *converted);
