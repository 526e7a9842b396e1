/*
 * Marks the target's tasks in task-local storage, so that BPF programs on every CPU can drop all
 * other tasks, and reports the CPU time that the scheduler has charged to the marked ones.
 *
 * A task iterator marks the tasks that are wanted, and a fork passes the mark on. The iterator also
 * reports each task's runtime and run_delay, and gathers the union of their affinity masks. A task
 * that ends between two iterations reports from its own tracepoints, last of all in
 * sched_process_free: much of a short process's time comes after its exit begins.
 *
 * Nothing here runs at a context switch.
 */
#include "capture/bpf/targets.h"

/*
 * An exit reports this many nanoseconds at once, as a recording may end before the task is freed.
 */
#define RUNTIME_WORTH_A_RECORD 1000000

const volatile struct target_settings target SEC(".rodata.target");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* set by user space */
	__type(key, __u64);
	__type(value, __u8);
} wanted SEC(".maps");

static __always_inline int is_listed(enum wanted_kind kind, int id)
{
	__u64 key = wanted_key(kind, (__u32)id);

	return bpf_map_lookup_elem(&wanted, &key) != NULL;
}

static __always_inline int is_wanted(struct task_struct *task)
{
	return is_listed(WANTED_PROCESS, visible_pid(task)) ||
	       is_listed(WANTED_THREAD, visible_tid(task)) || is_of_the_user(task);
}

static __always_inline struct target_task *add_wanted_mark(struct task_struct *task)
{
	struct target_task *mark = add_mark(task);

	if (!mark)
		return NULL;
	mark->awaits_exec = target.is_command && is_listed(WANTED_PROCESS, mark->pid);
	mark->is_lone_thread =
		is_listed(WANTED_THREAD, mark->tid) && !is_listed(WANTED_PROCESS, mark->pid);
	return mark;
}

static __always_inline int inherits_from(const struct target_task *parents, int is_thread)
{
	return parents && (target.inherits || (is_thread && !parents->is_lone_thread));
}

/* A mark can fail to be passed on, as when memory is short. */
static __always_inline int missed_inheritance(struct task_struct *task)
{
	if (!is_born_since_marking(task))
		return 0;
	if (task->pid == task->tgid)
		return inherits_from(target_mark(task->real_parent), 0);
	const struct target_task *leaders = target_mark(task->group_leader);

	return leaders && !leaders->is_lone_thread;
}

static __always_inline void report_usage(struct task_struct *task, __u64 least_runtime)
{
	struct target_task *mark = target_mark(task);

	if (!mark || mark->awaits_exec)
		return;
	struct sched_times times = read_times(task);

	if (times.runtime < mark->reading.times.runtime + least_runtime)
		return;
	struct target_record *record = ring_reserve(sizeof(*record));

	if (!record)
		return;
	describe_target(record, task, mark, SAMPLER_USAGE);
	record->gain = sched_reading_advance(&mark->reading, times, record->time, STATE_BLOCKED);
	submit(record);
}

static __always_inline void add_visited_cpu(struct task_struct *task, __u64 cpu)
{
	struct target_state *cpus = shared_state();

	/* Else the compiler tests the bound with a mask, which the verifier cannot follow. */
	barrier_var(cpu);
	if (!cpus || cpu >= CPU_LIMIT || target_may_use_cpu(cpus, cpu) || !target_mark(task))
		return;
	cpus->visited[cpu] = 1;
	cpus->has_new_cpu = 1;
	wake_reader();
}

/* Unlike sched_process_fork, it also fires for the threads of io_uring and vhost. */
SEC("tp_btf/task_newtask")
int sonde_birth(__u64 *arguments)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	struct task_struct *child = (struct task_struct *)arguments[0];
	int is_thread = child->pid != child->tgid;
	int is_inherited = inherits_from(target_mark(parent), is_thread);

	if (!is_inherited && !is_wanted(child) && !(target.inherits && is_wanted(parent)))
		return 0;
	const struct target_task *mark = is_inherited ? add_mark(child) : add_wanted_mark(child);

	if (is_thread)
		return 0;
	if (!is_inherited || child->cgroups != parent->cgroups)
		report_joined(child, mark);
	alert_reader();
	return 0;
}

SEC("tp_btf/sched_process_exec")
int sonde_new_program(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct target_task *mark = mark_or_adopt(task);

	if (!mark)
		return 0;
	if (mark->awaits_exec)
		mark->reading = reading_now(task);
	mark->awaits_exec = 0;
	/* Any thread that calls exec takes over the thread group leader's id. */
	mark->tid = mark->pid;
	/* No migration was seen for a task that has only now joined the target. */
	add_visited_cpu(task, bpf_get_smp_processor_id());
	alert_reader();
	return 0;
}

/* It fires before comm changes, as at an exec. The time so far belongs to the old comm. */
SEC("tp_btf/task_rename")
int sonde_new_name(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];

	if (task == bpf_get_current_task_btf())
		report_usage(task, RUNTIME_WORTH_A_RECORD);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int sonde_death(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];

	if (!mark_or_adopt(task))
		return 0;
	report_usage(task, RUNTIME_WORTH_A_RECORD);
	if (task->pid == task->tgid)
		alert_reader();
	return 0;
}

SEC("tp_btf/sched_process_free")
int sonde_freed(__u64 *arguments)
{
	report_usage((struct task_struct *)arguments[0], 1);
	return 0;
}

SEC("tp_btf/sched_migrate_task")
int sonde_migration(__u64 *arguments)
{
	add_visited_cpu((struct task_struct *)arguments[0], (__u32)arguments[1]);
	return 0;
}

/* A new task is placed on its first CPU without a migration. */
SEC("tp_btf/sched_wakeup_new")
int sonde_first_cpu(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];

	add_visited_cpu(task, (__u32)task->wake_cpu);
	return 0;
}

SEC("tp_btf/cgroup_attach_task")
int sonde_new_cgroup(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[2];

	report_joined(task, target_mark(task));
	return 0;
}

static __always_inline void add_affinity(struct target_state *cpus, struct task_struct *task)
{
	for (__u32 i = 0; i < CPU_LIMIT / CPUS_IN_A_WORD && i < target.cpu_words; i++) {
		__u64 word = 0;

		bpf_probe_read_kernel(&word, sizeof(word), (const __u64 *)&task->cpus_mask + i);
		cpus->allowed[i] |= word;
	}
}

static __always_inline enum sched_state state_of(struct task_struct *task)
{
	if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
		return STATE_RUNNING;
	return task->__state ? STATE_BLOCKED : STATE_QUEUED;
}

SEC("iter/task")
int sonde_usage(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct target_state *cpus = shared_state();
	struct target_record record;

	if (!task || !cpus)
		return 0;
	struct target_task *mark = target_mark(task);
	int is_new = !mark;

	cpus->has_cheap_cgroup_events =
		bpf_core_field_exists(struct perf_event_pmu_context, nr_cgroups);
	if (is_new && !task->exit_state && (is_wanted(task) || missed_inheritance(task))) {
		mark = add_wanted_mark(task);
		if (!mark)
			cpus->lacks_a_mark = 1;
	}
	if (!mark)
		return 0;
	if (!task->exit_state)
		add_affinity(cpus, task);
	struct sched_reading reading = mark->reading;

	describe_target(&record, task, mark, is_new ? SAMPLER_JOINED : SAMPLER_USAGE);
	if (!is_new)
		record.gain = sched_reading_advance(&reading, read_times(task), record.time,
						    state_of(task));
	int is_reportable =
		is_new ? mark->pid == mark->tid
		       : !mark->awaits_exec && record.gain.runtime + record.gain.run_delay;

	/* If the seq_file's buffer is full, the iterator visits this task again. */
	if (!is_reportable || !bpf_seq_write(context->meta->seq, &record, sizeof(record)))
		mark->reading = reading;
	return 0;
}
