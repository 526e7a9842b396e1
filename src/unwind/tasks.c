#include "unwind/tasks.h"

#include <stdio.h>

#include "base/clock.h"

static uint64_t key_of(int32_t id)
{
	return (uint32_t)id;
}

void tasks_init(struct tasks *tasks, struct profile *profile, struct symbolizer_thread *symbolizer)
{
	*tasks = (struct tasks){ .profile = profile, .services.profile = profile };
	tasks->services.memory.cache = &tasks->services.page_cache;
	binaries_init(&tasks->binaries, profile, symbolizer);
}

static void clear_process(struct process *process)
{
	runtime_set_deinit(&process->runtimes);
	address_space_deinit(&process->space);
}

static void destroy_task(struct tasks *tasks, struct task *task)
{
	struct process *process = task->process;

	process->running_count -= !task->has_exited;
	tasks->escaped_count += task->has_escaped;
	free(task);
	if (--process->thread_count)
		return;
	if (map_get(&tasks->processes, key_of(process->pid)) == process)
		map_remove(&tasks->processes, key_of(process->pid));
	clear_process(process);
	free(process);
}

void tasks_deinit(struct tasks *tasks)
{
	map_each(entry, &tasks->threads)
		destroy_task(tasks, entry->value);
	map_deinit(&tasks->threads);
	map_deinit(&tasks->processes);
	vector_deinit(&tasks->escaped);
	vector_deinit(&tasks->services.all);
	binaries_deinit(&tasks->binaries);
}

static struct process *add_process(struct tasks *tasks, int32_t pid)
{
	struct process *process = NEW(struct process);

	process->pid = pid;
	map_put(&tasks->processes, key_of(pid), process);
	return process;
}

static struct task *add_task(struct tasks *tasks, struct process *process, int32_t tid)
{
	struct task *earlier = map_get(&tasks->threads, key_of(tid));
	struct task *task = NEW(struct task);

	task->tid = tid;
	task->process = process;
	process->thread_count++;
	process->running_count++;
	map_put(&tasks->threads, key_of(tid), task);
	if (earlier)
		destroy_task(tasks, earlier);
	return task;
}

bool tasks_has_process(const struct tasks *tasks, int32_t pid)
{
	return pid > 0 && map_get(&tasks->processes, key_of(pid));
}

bool tasks_has_running_process(const struct tasks *tasks, int32_t pid)
{
	const struct process *process = map_get(&tasks->processes, key_of(pid));

	return process && process->running_count;
}

void tasks_forget_process(struct tasks *tasks, int32_t pid)
{
	map_remove(&tasks->processes, key_of(pid));
}

struct task *tasks_get(struct tasks *tasks, int32_t pid, int32_t tid)
{
	struct task *task = map_get(&tasks->threads, key_of(tid));

	if (task && task->process->pid == pid)
		return task;
	struct process *process = map_get(&tasks->processes, key_of(pid));

	return add_task(tasks, process ? process : add_process(tasks, pid), tid);
}

static void set_name(struct task *task, const char *name)
{
	if (!strncmp(name, task->name, sizeof(task->name) - 1))
		return;
	snprintf(task->name, sizeof(task->name), "%s", name);
	task->thread = 0;
}

thread_id tasks_thread(struct tasks *tasks, struct task *task, const char *name)
{
	if (name)
		set_name(task, name);
	if (!task->thread)
		task->thread = profile_intern_thread(
			tasks->profile, task->process->pid, task->tid,
			task->given_name ? profile_text(tasks->profile, task->given_name)
					 : task->name);
	return task->thread;
}

void tasks_give_name(struct tasks *tasks, struct task *task, const char *name)
{
	task->given_name = strings_intern(&tasks->profile->strings, name);
	task->thread = 0;
}

void tasks_find_runtimes(struct tasks *tasks, struct process *process)
{
	if (tasks_are_live(tasks))
		runtime_set_discover(&process->runtimes, &tasks->services, process->pid,
				     &process->space);
}

void tasks_expect_generated_code(struct tasks *tasks, const struct task *task)
{
	runtime_set_expect_generated_code(&task->process->runtimes, &tasks->services,
					  task->process->pid, tasks_mapper(tasks, task));
}

struct task *tasks_fork(struct tasks *tasks, int32_t pid, int32_t tid, int32_t parent_pid,
			int32_t parent_tid)
{
	struct task *parent = tasks_get(tasks, parent_pid, parent_tid);
	struct process *process = parent->process;
	char name[TASK_NAME_SIZE];

	memcpy(name, parent->name, sizeof(name));
	if (pid != parent_pid) {
		process = add_process(tasks, pid);
		process->parent_tid = parent_tid;
		process->review = parent->process->review;
		address_space_copy(&process->space, &parent->process->space);
		tasks_find_runtimes(tasks, process);
	}
	struct task *task = add_task(tasks, process, tid);

	task->is_announced = true;
	set_name(task, name);
	return task;
}

void tasks_rename(struct tasks *tasks, int32_t pid, int32_t tid, const char *name, bool is_exec)
{
	struct task *task = tasks_get(tasks, pid, tid);

	task->is_announced = true;
	set_name(task, name);
	if (!is_exec)
		return;
	/* A thread that calls exec takes over the id of the leader, which has just exited. */
	task->process->running_count += task->has_exited;
	tasks_give_name(tasks, task, "");
	task->has_escaped = false;
	task->has_exited = false;
	task->is_overdue = false;
	clear_process(task->process);
	task->process->is_between_programs = true;
	task->process->is_hidden = false;
	task->process->review = (struct mapping_review){ 0 };
	if (tasks->binaries.now >= tasks->gap_end)
		task->process->review.repaired_gap = tasks->gap_end;
}

/* A task is still sampled while the kernel tears it down, so its entry stays briefly. */
static void mark_exited(struct tasks *tasks, struct task *task)
{
	struct process *process = task->process;

	if (task->has_exited)
		return;
	task->has_exited = true;
	/* The process's files are closed at once, so that their file system can be unmounted. */
	if (!--process->running_count && tasks_are_live(tasks)) {
		clear_process(process);
		process->is_between_programs = true;
	}
}

void tasks_exit(struct tasks *tasks, int32_t tid)
{
	struct task *task = map_get(&tasks->threads, key_of(tid));

	if (!task)
		return;
	mark_exited(tasks, task);
	task->has_escaped =
		tasks_are_live(tasks) && !task->process->running_count && procfs_task_goes_on(tid);
	if (task->has_escaped)
		vector_push(&tasks->escaped, (uint32_t)task->process->pid);
}

uint64_t tasks_count_escaped(const struct tasks *tasks)
{
	uint64_t count = tasks->escaped_count;

	map_each(entry, &tasks->threads)
		count += ((const struct task *)entry->value)->has_escaped;
	return count;
}

void tasks_rescan(struct tasks *tasks)
{
	LOCAL_VECTOR(int32_t, pids);
	struct task_status status;

	map_each(entry, &tasks->processes)
		vector_push(&pids, ((struct process *)entry->value)->pid);
	vector_each(pid, &pids)
		tasks_scan(tasks, *pid);
	map_each(entry, &tasks->threads) {
		struct task *task = entry->value;

		if (!procfs_status(task->tid, &status))
			mark_exited(tasks, task);
	}
}

/* The kernel may sample a large process's teardown long after it has reported the exit. */
static bool is_gone_unreported(const struct tasks *tasks, const struct task *task)
{
	return !task->is_announced && task->tid > 0 && tasks_are_live(tasks) &&
	       !procfs_task_goes_on(task->tid);
}

void tasks_catch_up(struct tasks *tasks)
{
	map_each(entry, &tasks->processes)
		runtime_set_catch_up(&((struct process *)entry->value)->runtimes);
}

void tasks_sweep(struct tasks *tasks)
{
	LOCAL_VECTOR(int32_t, overdue);

	map_each(entry, &tasks->threads) {
		struct task *task = entry->value;

		if (task->is_overdue)
			vector_push(&overdue, task->tid);
		task->is_overdue = task->has_exited || is_gone_unreported(tasks, task);
	}
	vector_each(tid, &overdue)
		destroy_task(tasks, map_remove(&tasks->threads, key_of(*tid)));
	tasks_catch_up(tasks);
	binaries_sweep(&tasks->binaries, clock_now());
}
