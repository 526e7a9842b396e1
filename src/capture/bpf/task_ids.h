/* A task's pid and tid in Sonde's pid namespace. They are 0 for a task outside it. */
#pragma once

#include "capture/bpf/sampler_abi.h"
#include "unwind/bpf/rings.h"

#include <bpf/bpf_core_read.h>

#include "linux/bpf/kernel_types.h"

#define PID_LEVEL_LIMIT 8

char program_license[] SEC("license") = "Dual MIT/GPL";

__noinline int visible_id(__u64 pid_address)
{
	struct pid *pid = (struct pid *)pid_address;
	unsigned int deepest = BPF_CORE_READ(pid, level);

	for (unsigned int level = 0; level < PID_LEVEL_LIMIT && level <= deepest; level++) {
		struct upid *number = (void *)((char *)&pid->numbers[0] +
					       (__u64)level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

static __always_inline int visible_pid(struct task_struct *task)
{
	return settings.pid_namespace == FIRST_PID_NAMESPACE
		       ? task->tgid
		       : visible_id((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline int visible_tid(struct task_struct *task)
{
	return settings.pid_namespace == FIRST_PID_NAMESPACE
		       ? task->pid
		       : visible_id((__u64)BPF_CORE_READ(task, thread_pid));
}
