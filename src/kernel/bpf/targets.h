/* The target's tasks. The mark hangs on the task itself, so a reused id cannot inherit it. */
#pragma once

#include "kernel/bpf/targets_abi.h"
#include "kernel/bpf/task_ids.h"

struct target_task {
	struct sched_reading reading;
	/* A task has given its ids back by the time that it is freed. */
	__s32 pid;
	__s32 tid;
	__u64 exec_vm; /* its process's pages of code, at its last sample */
	__u8 awaits_exec;
	__u8 is_lone_thread; /* the rest of its process is not wanted */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct target_task);
} targets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct target_state);
} state SEC(".maps");

static __always_inline struct target_state *shared_state(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&state, &key);
}

static __always_inline void wake_reader(void)
{
	void *nothing = ring_reserve(sizeof(struct sampler_record));

	if (nothing)
		bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
}

/*
 * The reader should open new code, and learn of a new process's runtime, at once. But waking it
 * costs the target an interrupt, so it stays alert for a while, and is then not woken again.
 */
static __always_inline void alert_reader(void)
{
	struct target_state *shared = shared_state();
	__u64 now = bpf_ktime_get_ns();

	if (!shared)
		return;
	int is_alert = now < shared->changed_at + READER_ALERT_TIME / 2;

	shared->changed_at = now;
	if (!is_alert)
		wake_reader();
}

static __always_inline struct target_task *target_mark(struct task_struct *task)
{
	return bpf_task_storage_get(&targets, task, NULL, 0);
}

static __always_inline int is_target(struct task_struct *task)
{
	const struct target_task *mark = target_mark(task);

	return mark && !mark->awaits_exec;
}
