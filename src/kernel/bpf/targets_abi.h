/* What the BPF programs that follow the target's tasks share with their reader. */
#pragma once

#include "kernel/bpf/sampler_abi.h"

/* The most that the kernel can be built for. */
#define CPU_LIMIT 8192
#define CPUS_IN_A_WORD 64

struct target_settings {
	__s32 own_pid;
	__u32 uid;
	__u32 cpu_words; /* of a CPU mask on this machine */
	__u8 has_user;
	__u8 is_command; /* so the wanted process counts only from its exec on */
	__u8 inherits;	 /* a process that one of the target's starts belongs to it */
};

enum wanted_kind {
	WANTED_PROCESS,
	WANTED_THREAD,
};

static inline __u64 wanted_key(enum wanted_kind kind, __u32 id)
{
	return (__u64)kind << 32 | id;
}

/* The reader has this mapped. */
struct target_state {
	__u64 allowed[CPU_LIMIT / CPUS_IN_A_WORD]; /* by any task's affinity, at the last survey */
	__u8 visited[CPU_LIMIT];		   /* since then, though it was not allowed */
	__u8 has_new_cpu;
	__u8 has_cheap_cgroup_events; /* a switch between cgroups leaves other PMUs' events alone */
};

static inline int target_may_use_cpu(const volatile struct target_state *state, __u32 cpu)
{
	return cpu < CPU_LIMIT &&
	       (state->allowed[cpu / CPUS_IN_A_WORD] >> cpu % CPUS_IN_A_WORD & 1 ||
		state->visited[cpu]);
}

/* The scheduler's counters, in nanoseconds. */
struct sched_times {
	__u64 runtime;
	__u64 run_delay; /* on a run queue */
};

/* How much of a task's counters has been reported. */
struct sched_reading {
	struct sched_times times;
	__u64 taken_at;
};

/*
 * Moves `last` up to `now`, and returns the gain. The scheduler adds a wait to run_delay only as it
 * ends, so a task that is runnable and has not run since the last reading is credited in advance.
 */
static inline struct sched_times sched_reading_advance(struct sched_reading *last,
						       struct sched_times now, __u64 time,
						       int is_runnable)
{
	struct sched_times gain = { 0 };

	if (now.runtime > last->times.runtime)
		gain.runtime = now.runtime - last->times.runtime;
	if (now.run_delay > last->times.run_delay)
		gain.run_delay = now.run_delay - last->times.run_delay;
	else if (is_runnable && !gain.runtime)
		gain.run_delay = time - last->taken_at;
	last->times.runtime += gain.runtime;
	last->times.run_delay += gain.run_delay;
	last->taken_at = time;
	return gain;
}

/*
 * SAMPLER_USAGE has what a task gained since its last one. SAMPLER_NEWCOMER has no times: the task
 * has joined the target other than by birth, or has entered another cgroup.
 */
struct target_record {
	struct sampler_record record;
	__u64 time;
	struct sched_times gain;
	__s32 pid;
	__s32 tid;
	char name[SAMPLER_NAME_SIZE];
};
