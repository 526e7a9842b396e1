/* Tells whose a CTF event is: by its contexts, or else by what the scheduler's events have said. */
#pragma once

#include "formats/ctf/stream.h"
#include "model/trace.h"

/* What an event says of its thread: -1 and NULL for what it does not. */
struct ctf_task {
	int32_t pid;
	int32_t tid;
	const struct ctf_value *name;
};

/* The values of both maps are thread ids, not pointers. */
struct ctf_threads {
	struct profile *profile;
	thread_id recorded_count; /* of those that the profile had before the trace */
	struct map by_tid;
	struct map by_cpu; /* as of its last switch */
};

/* It starts with the threads that the profile has. */
void ctf_threads_init(struct ctf_threads *threads, struct profile *profile);
void ctf_threads_deinit(struct ctf_threads *threads);

thread_id ctf_threads_find(struct ctf_threads *threads, struct ctf_task task, uint32_t cpu);

bool ctf_tells_of_threads(const char *event_name);
/* For such an event. It sets the threads and the state of a switch or a wake-up. */
void ctf_threads_follow(struct ctf_threads *threads, const struct ctf_event *event,
			struct trace_event *converted);
