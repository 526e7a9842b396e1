/* The settings, shared state and records of targets.bpf.c, for both BPF and user space. */
#pragma once

#include "capture/bpf/sampler_abi.h"

/* The largest NR_CPUS that the kernel can be built with. */
#define CPU_LIMIT 8192
#define CPUS_IN_A_WORD 64

struct target_settings {
	__u32 cpu_words; /* the length of a CPU mask on this machine */
	__u8 is_command; /* so the wanted process counts only from its exec on */
	__u8 inherits;	 /* the target's child processes belong to it too */
};

enum wanted_kind {
	WANTED_PROCESS,
	WANTED_THREAD,
};

static inline __u64 wanted_key(enum wanted_kind kind, __u32 id)
{
	return (__u64)kind << 32 | id;
}

/* For so many nanoseconds after `changed_at`, user space polls its rings often. */
#define READER_ALERT_TIME 10000000

/* A BPF array's one value, which user space has mapped. */
struct target_state {
	__u64 marked_at; /* when the first marks were all in place; 0 until then */
	__s32 own_pid;
	__u32 uid;
	__u64 has_user;
	/* The union of the tasks' affinity masks, at the last iteration. */
	__u64 allowed[CPU_LIMIT / CPUS_IN_A_WORD];
	__u8 visited[CPU_LIMIT]; /* CPUs outside `allowed` that a task has run on since */
	__u64 changed_at;	 /* when a process last began, ended or was seen to have new code */
	__u8 has_new_cpu;
	__u8 lacks_a_mark; /* the kernel refused storage for a wanted task, in the last iteration */
	__u8 has_cheap_cgroup_events; /* a switch between cgroups leaves other PMUs' events alone */
};

static inline int target_may_use_cpu(const volatile struct target_state *state, __u64 cpu)
{
	return cpu < CPU_LIMIT &&
	       (state->allowed[cpu / CPUS_IN_A_WORD] >> cpu % CPUS_IN_A_WORD & 1 ||
		state->visited[cpu]);
}

/* As in /proc/PID/schedstat, in nanoseconds. */
struct sched_times {
	__u64 runtime;
	__u64 run_delay; /* on a run queue */
};

enum sched_state {
	STATE_BLOCKED, /* or unknown */
	STATE_QUEUED,
	STATE_RUNNING,
};

/* How much of a task's scheduler counters has been reported. */
struct sched_reading {
	struct sched_times times;
	__u64 taken_at;
	__u64 runtime_seen; /* as the counter had it */
	__u64 state;	    /* enum sched_state */
};

/*
 * Moves `last` up to `now`, and returns the gain. Both counters can be late: a wait is added to
 * run_delay only as it ends, and a CPU under nohz_full adds to runtime only once a second. So a
 * task that has stayed in one state since the last reading is credited in advance.
 */
static inline struct sched_times sched_reading_advance(struct sched_reading *last,
						       struct sched_times now, __u64 time,
						       enum sched_state state)
{
	enum sched_state lasting = state == last->state ? state : STATE_BLOCKED;
	int stood_still = now.runtime == last->runtime_seen;
	__u64 elapsed = time - last->taken_at;
	struct sched_times gain = { 0 };

	if (now.runtime > last->times.runtime)
		gain.runtime = now.runtime - last->times.runtime;
	if (now.run_delay > last->times.run_delay)
		gain.run_delay = now.run_delay - last->times.run_delay;
	if (lasting == STATE_RUNNING && (stood_still || gain.runtime > elapsed))
		gain.runtime = elapsed;
	if (lasting == STATE_QUEUED && stood_still)
		gain.run_delay = elapsed;
	last->times.runtime += gain.runtime;
	last->times.run_delay += gain.run_delay;
	last->taken_at = time;
	last->runtime_seen = now.runtime;
	last->state = state;
	return gain;
}

/*
 * SAMPLER_USAGE has what a task gained since its last such record. SAMPLER_JOINED has no times: the
 * task has joined the target other than by a fork, or has entered another cgroup.
 */
struct target_record {
	struct sampler_record record;
	__u64 time;
	struct sched_times gain;
	__s32 pid;
	__s32 tid;
	char name[SAMPLER_NAME_SIZE];
};
