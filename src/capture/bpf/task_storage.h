/* Creates a task's element in a map of task-local storage. */
#pragma once

#include "capture/bpf/task_ids.h"

/*
 * Returns NULL if the kernel refuses. When programs on two CPUs give a task its first element at
 * once, even in different maps, one of them is refused and must ask again.
 */
static __always_inline void *task_storage_create(void *map, struct task_struct *task, void *value)
{
	void *element = bpf_task_storage_get(map, task, value, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (element)
		return element;
	return bpf_task_storage_get(map, task, value, BPF_LOCAL_STORAGE_GET_F_CREATE);
}
