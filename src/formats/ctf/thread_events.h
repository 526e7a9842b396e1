/* Reads what the scheduler's events and the state dumps say of threads. */
#pragma once

#include "formats/ctf/threads.h"

bool ctf_tells_of_threads(const char *event_name);
/* For such an event, of `task`. It sets the threads and the state of a switch or a wake-up. */
void ctf_threads_follow(struct ctf_threads *threads, const struct ctf_event *event,
			const struct ctf_task *task, struct trace_event *converted);
