/*
 * The scheduling state of each thread whose waits are recorded, in BPF task-local storage, and the
 * measuring of a wait from that state.
 */
#pragma once

#include "capture/bpf/stack_copy.h"
#include "capture/bpf/targets.h"
#include "capture/bpf/waits_abi.h"

const volatile struct wait_settings waits SEC(".rodata.waits");
volatile struct wait_control control SEC(".data.control");

enum phase {
	PHASE_UNKNOWN, /* it has not switched since recording began */
	PHASE_RUNNING,
	PHASE_BLOCKED, /* until `woken_at`, if that is later than `since` */
	PHASE_RUNNABLE,
	PHASE_OUT_OF_SCOPE, /* it waits outside the wanted cgroup or CPUs */
};

struct thread_state {
	/* A waker writes these two, perhaps while the thread is still leaving its CPU. */
	__u64 woken_at;
	struct waker_info waker;
	/* The task iterator writes these four. */
	__u64 reported; /* the start of the last wait that was reported while open */
	__u64 has_final_totals;
	__u64 running_reported;
	struct wait_parts lost_reported;
	/* The rest belongs to the thread's own switches. */
	__u64 since;
	__u64 ran_from;
	__u64 running;
	__u64 threshold;
	struct wait_samplers samplers;
	struct wait_parts lost;
	__s32 pid;
	__s32 tid;
	__u32 cpu;
	__u8 phase;
	char state;
	__u8 in_iowait;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_state);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* set by user space */
	__type(key, __u32);
	__type(value, __u8);
} wanted_cpus SEC(".maps");

static __always_inline __u64 time_now(void)
{
	__u64 now = bpf_ktime_get_ns();
	__u64 end = control.end_time;

	return end && now > end ? end : now;
}

static __always_inline __u64 time_between(__u64 earlier, __u64 later)
{
	return later > earlier ? later - earlier : 0;
}

static __always_inline struct thread_state *thread_state_of(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, 0);
}

static __always_inline char state_letter(unsigned int state)
{
	if (!state)
		return 'R';
	if (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN))
		return 'T';
	if (state & TASK_NOLOAD)
		return 'I';
	return state & TASK_UNINTERRUPTIBLE ? 'D' : 'S';
}

static __always_inline void count_loss(void)
{
	struct sampler_account *account = this_account();

	if (account && !control.is_detaching)
		account->lost_waits++;
}

/* This allocates, so it must never run under the run queue's lock. */
static __always_inline struct thread_state *thread_state_create(struct task_struct *task,
								enum phase phase, __u64 since)
{
	struct thread_state first = {
		.since = since,
		.samplers = { { .seed = bpf_get_prandom_u32() },
			      { .seed = bpf_get_prandom_u32() } },
		.pid = visible_pid(task),
		.tid = visible_tid(task),
		.cpu = (__u32)task->wake_cpu,
		.phase = (__u8)phase,
		.state = state_letter(task->__state),
		.in_iowait = (__u8)BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait),
	};

	/* Tasks outside Sonde's pid namespace cannot be told apart. */
	if (!first.tid)
		return NULL;
	struct thread_state *thread = task_storage_create(&threads, task, &first);

	if (!thread)
		count_loss();
	return thread;
}

__noinline int is_in_wanted_cgroup(__u64 task_address)
{
	struct css_set *set = BPF_CORE_READ((struct task_struct *)task_address, cgroups);
	struct cgroup *cgroup = BPF_CORE_READ(set, dfl_cgrp);
	struct cgroup_subsys_state *state = NULL;

	if (waits.is_cgroup_version_1) {
		__u64 index = bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);

		bpf_probe_read_kernel(&state, sizeof(__u64),
				      (const char *)&set->subsys[0] + index * sizeof(__u64));
		cgroup = BPF_CORE_READ(state, cgroup);
	}
	for (int level = 0; cgroup && level < CGROUP_LEVEL_LIMIT; level++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup)
			return 1;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return 0;
}

/* Threads move between cgroups and CPUs, so this is asked anew for each wait. */
static __always_inline int is_in_scope(struct task_struct *task, __u32 cpu)
{
	__u64 address = 0;

	if (waits.has_cpu_list && !bpf_map_lookup_elem(&wanted_cpus, &cpu))
		return 0;
	if (!settings.cgroup)
		return 1;
	/* The verifier lets no task pointer into a global function. */
	bpf_probe_read_kernel(&address, sizeof(address), &task);
	return is_in_wanted_cgroup(address);
}

static __always_inline int is_waiting(const struct thread_state *thread, struct task_struct *task)
{
	return thread->phase == PHASE_BLOCKED || thread->phase == PHASE_RUNNABLE ||
	       (thread->phase == PHASE_UNKNOWN && is_in_scope(task, thread->cpu));
}

/* `may_run` says whether the thread is runnable now. */
static __always_inline struct wait_parts measure_wait(const struct thread_state *thread, __u64 now,
						      int may_run)
{
	__u64 length = time_between(thread->since, now);
	__u64 woken_at = thread->woken_at;
	__u64 blocked = length;

	if (thread->phase != PHASE_RUNNABLE && woken_at > thread->since)
		blocked = time_between(thread->since, woken_at < now ? woken_at : now);
	/* The last case is a wake-up that came while the thread was leaving its CPU. */
	else if (may_run && (thread->phase != PHASE_BLOCKED || woken_at > thread->ran_from))
		blocked = 0;
	return (struct wait_parts){ blocked, length - blocked };
}

static __always_inline void describe_wait(struct wait_info *info, const struct thread_state *thread,
					  struct wait_parts length, struct wait_parts weight)
{
	*info = (struct wait_info){ .start = thread->since,
				    .length = length,
				    .weight = weight,
				    .tid = thread->tid,
				    .cpu = thread->cpu,
				    .state = thread->state,
				    .in_iowait = thread->in_iowait,
				    .is_new_task =
					    thread->phase == PHASE_RUNNABLE && !thread->ran_from };
	if (thread->state != 'R' && thread->woken_at >= thread->since)
		info->waker = thread->waker;
}

static __always_inline void describe_totals(struct wait_record *record, struct task_struct *task,
					    const struct thread_state *thread, __u64 running)
{
	describe_task(&record->head, task, SAMPLER_TOTALS);
	record->head.time = time_now();
	/* A thread that is gone has released its pids. */
	record->head.pid = thread->pid;
	record->head.tid = thread->tid;
	record->info = (struct wait_info){
		.running = time_between(thread->running_reported, thread->running + running),
		.weight = { time_between(thread->lost_reported.blocked, thread->lost.blocked),
			    time_between(thread->lost_reported.runnable, thread->lost.runnable) },
		.cpu = thread->cpu,
	};
}
