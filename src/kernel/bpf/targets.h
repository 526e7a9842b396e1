/* The target's tasks. The mark hangs on the task itself, so a reused id cannot inherit it. */
#pragma once

#include "kernel/bpf/targets_abi.h"
#include "kernel/bpf/task_ids.h"

struct target_task {
	struct sched_reading reading;
	/* A task has given its ids back by the time that it is freed. */
	__s32 pid;
	__s32 tid;
	__u8 awaits_exec;
	__u8 is_lone_thread; /* the rest of its process is not wanted */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct target_task);
} targets SEC(".maps");

static __always_inline struct target_task *target_mark(struct task_struct *task)
{
	return bpf_task_storage_get(&targets, task, NULL, 0);
}

static __always_inline int is_target(struct task_struct *task)
{
	const struct target_task *mark = target_mark(task);

	return mark && !mark->awaits_exec;
}
