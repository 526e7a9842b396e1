/* Learns threads' ids, names and CPUs from a CTF trace's sched_* events and LTTng's state dumps. */
#pragma once

#include "formats/ctf/threads.h"

/* Whether it is one of those events. */
bool ctf_is_sched_event(const char *event_name);
/* For such an event, of `task`. It sets the threads and the state of a switch or a wake-up. */
void ctf_threads_follow(struct ctf_threads *threads, const struct ctf_event *event,
			const struct ctf_task *task, struct trace_event *converted);
