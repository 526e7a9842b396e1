/*
 * Keeps each process's address space right for the current sample, from mmap records and from
 * /proc/PID/maps.
 *
 * Records tell the past exactly. /proc tells the present, and Sonde may lag far behind that. So
 * where a scan contradicts the records, it counts only for later samples. And where records were
 * lost, a mapping is kept only if /proc still confirms it, or nothing can have replaced it.
 */
#include <errno.h>

#include "base/clock.h"
#include "unwind/moved_text.h"
#include "unwind/startup_files.h"
#include "unwind/tasks.h"

#define FIRST_TEXT_INTERVAL MILLISECOND
#define LONGEST_TEXT_INTERVAL (60 * SECOND)

struct scan {
	struct tasks *tasks;
	struct task *task;
	bool follows_gap;
	id_vector confirmed; /* indexes of mappings */
};

static struct binary *acquire(struct tasks *tasks, const struct task *task,
			      const struct mapped_range *range)
{
	return mapped_file_exists(range)
		       ? binaries_acquire(&tasks->binaries, tasks_mapper(tasks, task), range)
		       : NULL;
}

static void map_range(struct tasks *tasks, struct task *task, const struct mapped_range *range,
		      struct binary *binary, bool reuses_address)
{
	struct process *process = task->process;

	if (!binary && strcmp(range->path, VSYSCALL_PATH) != 0)
		tasks_expect_generated_code(tasks, task);
	struct mapping *mapping = address_space_map(&process->space, range, binary);

	if (mapping)
		mapping->reuses_address = reuses_address;
	if (binary && tasks_are_live(tasks) && runtime_is_code_log(binary->path)) {
		tasks_expect_generated_code(tasks, task);
		runtime_set_use_code_log(&process->runtimes, binary, tasks_mapper(tasks, task),
					 range);
	}
	/* BPF must know of a runtime before its first sample. */
	if (binary && tasks_are_live(tasks) && runtime_is_likely(binary->path) &&
	    address_space_find(&process->space, range->start))
		tasks_find_runtimes(tasks, process);
}

static void suspect_moved_text(struct process *process)
{
	process->review.text_interval = FIRST_TEXT_INTERVAL;
	process->review.next_text_check = 0;
}

void tasks_map(struct tasks *tasks, int32_t pid, int32_t tid, const struct mapped_range *range)
{
	struct task *task = tasks_get(tasks, pid, tid);
	struct process *process = task->process;
	bool replaces_file = address_space_file_in(&process->space, range);

	if (replaces_file && tasks_are_live(tasks) && moved_text_may_be_in(range))
		suspect_moved_text(process);
	map_range(tasks, task, range, acquire(tasks, task, range), replaces_file);
	/* A lost record may have replaced this mapping in its turn. */
	if (tasks->binaries.now < tasks->gap_end && mapped_file_exists(range))
		process->review.checked_gap = process->review.repaired_gap = 0;
}

/* Whether a mapping in /proc, with its binary, is the one that is known. */
static bool is_known(const struct mapping *known, const struct mapped_range *range,
		     const struct binary *binary)
{
	if (!known || !binary || known->start < range->start ||
	    known->end > range->start + range->size)
		return false;
	/* An ordinary user cannot open a library again once it is deleted. */
	return known->binary == binary ||
	       (binary->failure && !binary->stand_in &&
		known->binary->source.version.stamp.inode == range->inode &&
		!strcmp(known->binary->path, binary->path));
}

static void map_scanned(void *context, const struct mapped_range *range)
{
	struct scan *scan = context;
	struct process *process = scan->task->process;
	const struct mapping *known = address_space_file_in(&process->space, range);
	struct binary *binary = acquire(scan->tasks, scan->task, range);
	bool is_same = is_known(known, range, binary);

	if (moved_text_may_be_in(range))
		suspect_moved_text(process);
	if (is_same && known->binary != binary) {
		binary->mapping_count--;
		return;
	}
	bool reuses_address = known && (!is_same || known->reuses_address);

	if (binary && !is_same && (known || scan->follows_gap))
		binary = binaries_postpone(binary, range, clock_now());
	map_range(scan->tasks, scan->task, range, binary, reuses_address);
}

void tasks_scan(struct tasks *tasks, int32_t pid)
{
	CLEANUP(free_pointer_at) id_vector tids = { 0 };
	bool has_mappings = false;
	LOCAL_BUFFER(name);

	procfs_list_threads(pid, &tids);
	vector_each(tid, &tids) {
		if (!procfs_thread_name((int32_t)*tid, &name))
			continue;
		struct scan scan = { tasks, .task = tasks_get(tasks, pid, (int32_t)*tid) };
		struct process *process = scan.task->process;

		tasks_rename(tasks, pid, scan.task->tid, buffer_text(&name), false);
		scan.follows_gap = process->review.repaired_gap < tasks->gap_end;
		process->scanned_at = clock_now();
		/*
		 * An exited thread group leader shows no mappings, so the other threads are asked.
		 */
		has_mappings =
			has_mappings || procfs_each_mapping(scan.task->tid, map_scanned, &scan);
		process->is_hidden = !has_mappings && errno == EACCES;
	}
}

/* An address that has had two files may have had the other one again in between. */
static void confirm_scanned(void *context, const struct mapped_range *range)
{
	struct scan *scan = context;
	struct address_space *space = &scan->task->process->space;
	struct binary *binary = address_space_file_in(space, range)
					? acquire(scan->tasks, scan->task, range)
					: NULL;

	if (!binary)
		return;
	binary->mapping_count--;
	for (const struct mapping *known = address_space_file_in(space, range);
	     known <= &vector_last(&space->mappings) && known->start < range->start + range->size;
	     known++) {
		if (known->binary && !known->reuses_address && is_known(known, range, binary))
			vector_push(&scan->confirmed, (uint32_t)(known - space->mappings.items));
	}
}

/* Only an exec replaces the files that a program started with, and an exec changes comm. */
static void keep_what_is_sure(struct tasks *tasks, struct task *task, const char *thread_name)
{
	struct address_space *space = &task->process->space;
	struct scan scan = { tasks, .task = task };
	int32_t tid = procfs_task_goes_on(task->tid) ? task->tid : task->process->pid;

	/* The list ends early if the process does. */
	if (!procfs_each_mapping(tid, confirm_scanned, &scan) || !procfs_task_goes_on(tid)) {
		scan.confirmed.count = 0;
		if (!thread_name || !strcmp(thread_name, task->name))
			startup_files_find(space, &scan.confirmed);
	}
	address_space_keep_files(space, &scan.confirmed);
	vector_deinit(&scan.confirmed);
}

static void review_gap(struct tasks *tasks, struct task *task, uint64_t time,
		       const char *thread_name)
{
	struct process *process = task->process;

	if (process->review.checked_gap < tasks->gap_end)
		keep_what_is_sure(tasks, task, thread_name);
	process->review.checked_gap = tasks->gap_end;
	if (time < tasks->gap_end)
		return;
	tasks_scan(tasks, process->pid);
	process->review.repaired_gap = tasks->gap_end;
}

void tasks_review_mappings(struct tasks *tasks, struct task *task, uint64_t time,
			   const char *thread_name)
{
	struct process *process = task->process;
	struct mapping_review *review = &process->review;

	tasks->binaries.now = time;
	tasks->binaries.task = tasks_mapper(tasks, task);
	if (review->repaired_gap < tasks->gap_end)
		review_gap(tasks, task, time, thread_name);
	if (!review->text_interval || time < review->next_text_check)
		return;
	bool is_settled =
		moved_text_restore(&process->space, &tasks->binaries, tasks_mapper(tasks, task));

	review->next_text_check = time + review->text_interval;
	review->text_interval =
		is_settled ? 0 : MIN(2 * review->text_interval, LONGEST_TEXT_INTERVAL);
}
