/*
 * A program in another pid namespace cannot learn the ids by which Sonde and the kernel's events
 * know it, unless it sees Sonde's /proc. So the drainer searches /proc while the program lives. No
 * two tasks have one namespace and id at one time: a task that has them now, and had started when
 * the program wrote its thread record, is that program.
 *
 * One search of /proc serves all thread records that were written before it, so a crowd of
 * short-lived containers costs one search for each round of draining. Results are cached, and so
 * are failures: a thread has one identity in all its records, even in those read after its end.
 */
#include "trace/drainer/thread_ids.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"
#include "linux/pid_namespace.h"
#include "linux/procfs.h"

/* The cache has two generations of this size. The older is dropped when the newer is full. */
#define CACHE_SIZE 65536

struct inner_task {
	uint64_t pid_namespace; /* of a process; 0 for a thread */
	int32_t inner_id;
	int32_t id;
};

struct task_list {
	VECTOR(struct inner_task) tasks;
	uint64_t listed_at;
};

/* The maps' values are ids plus 1, not pointers. */
static struct {
	bool is_ready;
	uint64_t own_namespace;
	uint64_t proc_device;
	struct task_list processes; /* those in other pid namespaces */
	struct task_list threads;
	int32_t listed_pid; /* the process that `threads` lists */
	struct map cache;
	struct map older_cache;
} known;

static void find_own_namespace(void)
{
	struct stat status;

	known.own_namespace = procfs_pid_namespace(getpid());
	known.proc_device = stat("/proc/self", &status) ? 0 : status.st_dev;
	known.is_ready = true;
}

static void list_processes(struct task_list *list)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };

	list->listed_at = clock_now();
	list->tasks.count = 0;
	procfs_list_processes(&pids);
	vector_each(pid, &pids) {
		uint64_t inode = procfs_pid_namespace((int32_t)*pid);

		if (inode && inode != known.own_namespace)
			vector_push(&list->tasks,
				    { inode, procfs_inner_id((int32_t)*pid), (int32_t)*pid });
	}
}

static void list_threads(struct task_list *list, int32_t pid)
{
	CLEANUP(free_pointer_at) id_vector tids = { 0 };

	list->listed_at = clock_now();
	list->tasks.count = 0;
	procfs_list_threads(pid, &tids);
	vector_each(tid, &tids)
		vector_push(&list->tasks, { 0, procfs_inner_id((int32_t)*tid), (int32_t)*tid });
}

static uint64_t clock_tick(void)
{
	return SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* Start times are in clock ticks, so the task may have started up to a tick after `time`. */
static bool had_started_by(int32_t tid, uint64_t time)
{
	uint64_t suspended = clock_read(CLOCK_BOOTTIME) - clock_now();
	uint64_t ticks;

	return procfs_stat_number(tid, PROCFS_START_TIME, &ticks) &&
	       ticks * clock_tick() <= time + suspended;
}

struct file_search {
	struct mapped_range file;
	bool is_found;
};

static void compare_mapping(void *context, const struct mapped_range *range)
{
	struct file_search *search = context;

	search->is_found |=
		range->inode == search->file.inode && range->device == search->file.device;
}

static bool has_mapped(int32_t pid, int fd)
{
	struct file_search search = { 0 };

	if (procfs_describe_mapping(fd, &search.file))
		procfs_each_range(pid, compare_mapping, &search);
	return search.is_found;
}

static int32_t id_from_shared_proc(const struct process_identity *process, int32_t number)
{
	return number > 0 && process->proc_device == known.proc_device ? pid_from_proc(number) : 0;
}

/*
 * Where the start time is too close to tell, or the program has no /proc, mapping the pool decides.
 */
static bool is_process(const struct inner_task *task, const struct process_identity *process,
		       int pool)
{
	if (task->inner_id != process->pid)
		return false;
	if (!process->pid_namespace)
		return has_mapped(task->id, pool);
	return task->pid_namespace == process->pid_namespace &&
	       (had_started_by(task->id, process->first_seen - clock_tick()) ||
		has_mapped(task->id, pool));
}

static int32_t find_process(const struct process_identity *process, int pool)
{
	int32_t pid = id_from_shared_proc(process, process->proc_pid);

	if (pid)
		return pid;
	if (!process->pid_namespace && has_mapped(process->pid, pool))
		return process->pid;
	if (known.processes.listed_at <= process->first_seen)
		list_processes(&known.processes);
	vector_each(task, &known.processes.tasks) {
		if (is_process(task, process, pool))
			return task->id;
	}
	return 0;
}

static int32_t find_thread(const struct thread_record *thread, int32_t pid)
{
	const struct thread_identity *identity = &thread->identity;
	int32_t tid = id_from_shared_proc(&identity->process, identity->proc_tid);

	if (tid)
		return tid;
	if (known.listed_pid != pid || known.threads.listed_at <= identity->first_seen)
		list_threads(&known.threads, known.listed_pid = pid);
	vector_each(task, &known.threads.tasks) {
		if (task->inner_id == thread->tid && had_started_by(task->id, identity->first_seen))
			return task->id;
	}
	return 0;
}

static int32_t cache_id(uint64_t key, int32_t id)
{
	if (known.cache.count == CACHE_SIZE) {
		map_deinit(&known.older_cache);
		known.older_cache = known.cache;
		known.cache = (struct map){ 0 };
	}
	map_put(&known.cache, key, (void *)((intptr_t)id + 1));
	return id;
}

/* The cached id, or -1. */
static int32_t cached_id(uint64_t key)
{
	intptr_t newer = (intptr_t)map_get(&known.cache, key);
	intptr_t older = newer ? 0 : (intptr_t)map_get(&known.older_cache, key);

	return older ? cache_id(key, (int32_t)(older - 1)) : (int32_t)(newer - 1);
}

/* The key changes at an exec. */
static uint64_t key_of_program(const struct process_identity *process)
{
	return hash_mix(hash_mix(hash_mix(0, process->pid_namespace), (uint32_t)process->pid),
			process->first_seen);
}

static uint64_t key_of_thread(const struct thread_record *thread)
{
	return hash_mix(hash_mix(key_of_program(&thread->identity.process), (uint32_t)thread->tid),
			thread->identity.first_seen);
}

/* The pid and the tid are 0 if they cannot be found. */
static void translate_ids(const struct thread_record *thread, int pool, int32_t *pid, int32_t *tid)
{
	const struct process_identity *process = &thread->identity.process;

	*pid = cached_id(key_of_program(process));
	if (*pid < 0)
		*pid = cache_id(key_of_program(process), find_process(process, pool));
	*tid = !*pid || thread->tid == process->pid ? *pid : cached_id(key_of_thread(thread));
	if (*tid < 0)
		*tid = cache_id(key_of_thread(thread), find_thread(thread, *pid));
}

static uint32_t tag_of(uint64_t key)
{
	return MAX((uint32_t)key, 1);
}

struct ctf_thread_identity identity_of_thread(const struct thread_record *thread, int pool,
					      bool *is_local)
{
	const struct process_identity *process = &thread->identity.process;
	int32_t pid = process->pid;
	int32_t tid = thread->tid;

	if (!known.is_ready)
		find_own_namespace();
	if (process->pid_namespace != known.own_namespace)
		translate_ids(thread, pool, &pid, &tid);
	*is_local = pid == process->pid && tid == thread->tid;
	uint64_t process_key = process->birth_mark ? hash_mix(hash_mix(0, process->birth_mark),
							      process->pid_namespace)
						   : key_of_program(process);

	return (struct ctf_thread_identity){
		pid ? (uint32_t)pid : (uint32_t)process->pid | CTF_FOREIGN_ID,
		tag_of(process_key),
		tid ? (uint32_t)tid : (uint32_t)thread->tid | CTF_FOREIGN_ID,
		tag_of(thread->tid == process->pid ? process_key >> 32 : key_of_thread(thread)),
	};
}
