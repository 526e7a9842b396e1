/*
 * The target of a profile or trace: a command, or the processes, threads, user, CPUs or cgroup of
 * -p, -t, -u, -C, -a and -G.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

/* All zeroes names nothing. */
struct target {
	id_vector pids;
	id_vector tids;
	id_vector cpus; /* with pids or tids, only their time on these CPUs */
	const char *cgroup;
	const char *user; /* as it was given; NULL if there is none */
	uint32_t uid;
	bool whole_machine;
	bool no_inherit; /* it leaves out the processes that the others have started or will start
			  */
	char **command;	 /* beside any of the above, it only sets the duration */
};

void target_deinit(struct target *target);

static inline bool target_names_tasks(const struct target *target)
{
	return target->pids.count || target->tids.count || target->user;
}

/* Whether it is whatever runs on some CPUs. */
static inline bool target_is_cpu_wide(const struct target *target)
{
	return !target_names_tasks(target) &&
	       (target->whole_machine || target->cpus.count || target->cgroup);
}

static inline bool target_is_command(const struct target *target)
{
	return target->command && !target_names_tasks(target) && !target_is_cpu_wide(target);
}

static inline bool target_is_empty(const struct target *target)
{
	return !target->command && !target_names_tasks(target) && !target_is_cpu_wide(target);
}

/* Refuses parts that do not exist or do not go together. */
MUST_CHECK struct error *target_check(const struct target *target);
/*
 * Fills an empty list with the processes whose threads all belong to it now, in order: those of -p
 * and -u, and their descendants but for Sonde and its own.
 */
void target_list_processes(const struct target *target, id_vector *pids);
/* Adds the processes of the threads that it names, and leaves the list in order. */
void target_add_owners_of_threads(const struct target *target, id_vector *pids);
/* For a thread of a process in those two lists: false if it is only a sibling of a named thread. */
bool target_includes_thread(const struct target *target, int32_t pid, int32_t tid);
/* Whether it names tasks by their ids, and all of those have exited. */
bool target_has_exited(const struct target *target);
/* Such as "process 41 (nginx) and its 4 descendants". */
void target_describe(const struct target *target, struct buffer *text);
