/*
 * BPF task-local storage that marks the target's tasks, for every program that filters by target.
 * The mark belongs to the task_struct, so a reused pid cannot inherit it.
 */
#pragma once

#include "capture/bpf/targets_abi.h"
#include "capture/bpf/task_ids.h"
#include "capture/bpf/task_storage.h"

struct target_task {
	struct sched_reading reading;
	/* Kept here, since a task has released its pids by the time that it is freed. */
	__s32 pid;
	__s32 tid;
	__u64 exec_vm; /* mm->exec_vm, its pages of code, at its last sample */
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
 * User space should open newly mapped files, and detect a new process's language runtime, at once.
 * But waking it costs the target an interrupt, so it polls often for READER_ALERT_TIME, and is not
 * woken again meanwhile.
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

static __always_inline struct sched_times read_times(struct task_struct *task)
{
	return (struct sched_times){
		task->se.sum_exec_runtime,
		bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0,
	};
}

/* Only the CPU time that the task uses from now on is the target's. */
static __always_inline struct sched_reading reading_now(struct task_struct *task)
{
	struct sched_times times = read_times(task);

	return (struct sched_reading){ times, bpf_ktime_get_ns(), times.runtime, STATE_BLOCKED };
}

static __always_inline int is_born_since_marking(struct task_struct *task)
{
	const struct target_state *shared = shared_state();

	return shared && shared->marked_at && task->start_time > shared->marked_at;
}

static __always_inline struct target_task *add_mark(struct task_struct *task)
{
	struct target_task mark = { .reading.taken_at = task->start_time,
				    .pid = visible_pid(task),
				    .tid = visible_tid(task),
				    .exec_vm = BPF_CORE_READ(task, mm, exec_vm) };

	if (!is_born_since_marking(task))
		mark.reading = reading_now(task);
	return task_storage_create(&targets, task, &mark);
}

static __always_inline void describe_target(struct target_record *record, struct task_struct *task,
					    const struct target_task *mark,
					    enum sampler_record_kind kind)
{
	*record = (struct target_record){
		.record.kind = kind, .time = bpf_ktime_get_ns(), .pid = mark->pid, .tid = mark->tid
	};
	bpf_probe_read_kernel(record->name, sizeof(record->name), task->comm);
}

static __always_inline void report_joined(struct task_struct *task, const struct target_task *mark)
{
	struct target_record *record = mark ? ring_reserve(sizeof(*record)) : NULL;

	if (!record)
		return;
	describe_target(record, task, mark, SAMPLER_JOINED);
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
}

static __always_inline int is_of_the_user(struct task_struct *task)
{
	const struct target_state *shared = shared_state();

	if (!shared || !shared->has_user || BPF_CORE_READ(task, real_cred, euid.val) != shared->uid)
		return 0;
	int pid = visible_pid(task);

	return pid && pid != shared->own_pid && visible_pid(task->real_parent) != shared->own_pid;
}

/* No tracepoint reports setuid(), so a task is also tested at each tick and at its exit. */
static __always_inline struct target_task *mark_or_adopt(struct task_struct *task)
{
	struct target_task *mark = target_mark(task);

	if (mark || task->exit_state || !is_of_the_user(task))
		return mark;
	mark = add_mark(task);
	report_joined(task, mark);
	return mark;
}
