/*
 * Finds the thread that emitted a CTF event: from the event's header or context fields, or else
 * from the last sched_switch on its CPU.
 */
#pragma once

#include "formats/ctf/hosts.h"
#include "formats/ctf/pid_table.h"
#include "model/trace/trace_event.h"

/*
 * What an event says of its thread. An id that it lacks is -1, and all else that it lacks is zero.
 */
struct ctf_task {
	const struct ctf_tracer *tracer;
	int32_t pid; /* these two are the tracer's, and of `outer_namespace` */
	int32_t tid;
	int32_t vpid; /* these two are of the task's own `pid_namespace` */
	int32_t vtid;
	uint64_t pid_namespace;
	uint64_t outer_namespace;
	struct ctf_thread_identity identity;
	const struct ctf_value *name;
};

static inline struct ctf_task ctf_task_unknown(const struct ctf_tracer *tracer)
{
	return (struct ctf_task){ tracer, -1,	      -1,
				  -1,	  .vtid = -1, .outer_namespace = tracer->pid_namespace };
}

/* The maps' values are thread ids, not pointers. */
struct ctf_threads {
	struct profile *profile;
	const struct ctf_hosts *hosts;
	struct pid_table ids;
	struct map running; /* by host and CPU, as of the last switch */
	struct map idle;    /* by the same */
	struct map by_tags; /* of Sonde's event header, where it had the host's ids */
};

/* It starts with the threads that the profile has. */
void ctf_threads_init(struct ctf_threads *threads, struct profile *profile,
		      const struct ctf_hosts *hosts);
void ctf_threads_deinit(struct ctf_threads *threads);

thread_id ctf_threads_find(struct ctf_threads *threads, const struct ctf_task *task, uint32_t cpu);
/* For a task that an event's fields name, and that so need not be the one on the CPU. */
thread_id ctf_threads_find_named(struct ctf_threads *threads, struct ctf_task task, uint32_t cpu);
/* For a task that is woken or switched to, and so is not a thread that has ended. */
thread_id ctf_threads_find_living(struct ctf_threads *threads, struct ctf_task task, uint32_t cpu);

/* At a thread's last switch, which is an event of `task`. */
void ctf_threads_note_end(struct ctf_threads *threads, const struct ctf_task *task, thread_id id);
void ctf_threads_note_running(struct ctf_threads *threads, host_id host, uint32_t cpu,
			      thread_id id);
void ctf_threads_note_fork(struct ctf_threads *threads, const struct ctf_task *child);
/* For a task that has both kinds of id. `is_new` if it has just been forked. */
void ctf_threads_link_ids(struct ctf_threads *threads, const struct ctf_task *task, bool is_new);
