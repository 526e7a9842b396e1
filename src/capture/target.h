/* What is to be profiled. */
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
	bool whole_machine;
	char **command; /* beside any of the above, it only sets the duration */
};

void target_deinit(struct target *target);

static inline bool target_names_tasks(const struct target *target)
{
	return target->pids.count || target->tids.count;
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
/* Whether it names tasks, and all of them have exited. */
bool target_has_exited(const struct target *target);
void target_describe(const struct target *target, struct buffer *text);
