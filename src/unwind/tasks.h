/*
 * The processes and threads being profiled, as of the latest record. Sources apply their records
 * in time order, so that each sample meets the address space that its process had at that time.
 */
#pragma once

#include "unwind/address_space.h"
#include "unwind/runtime_set.h"

#define TASK_NAME_SIZE 32

/* The state of the checks on a process's address space: after lost records, and for moved text. */
struct mapping_review {
	/* The end of the last gap in the records that was checked for, and that was repaired. */
	uint64_t checked_gap;
	uint64_t repaired_gap;
	uint64_t text_interval; /* between checks for moved text; 0 unless there may be some */
	uint64_t next_text_check;
};

struct process {
	int32_t pid;
	int32_t parent_tid;
	size_t thread_count;
	struct address_space space;
	struct mapping_review review;
	struct runtime_set runtimes;
	size_t running_count;
	bool is_between_programs; /* in exec or exit */
	bool is_hidden;		  /* this user may not read its mappings */
	uint64_t scanned_at;
};

struct task {
	int32_t tid;
	struct process *process;
	char name[TASK_NAME_SIZE];
	string_id given_name; /* from its runtime, in place of `name`; or 0 */
	uint64_t born_at;     /* 0 if that was not reported */
	thread_id thread;     /* 0 until it is sampled under this name */
	bool is_announced;    /* by a fork, a comm record or a scan; not by a sample alone */
	bool has_escaped;     /* its perf events have ended while it runs on */
	bool has_exited;
	bool is_overdue; /* it had exited at the last sweep */
};

struct tasks {
	struct profile *profile;
	struct binaries binaries;
	struct map processes;
	struct map threads;
	struct runtime_services services;
	uint64_t gap_end; /* records may be missing, from the current one until this time */
	uint64_t escaped_count;
	id_vector escaped; /* pids, since the caller last emptied this */
	/* If not NULL, it is told of each PERF_RECORD_FORK. */
	void (*on_fork)(void *context, int32_t pid, int32_t tid, int32_t parent_pid,
			int32_t parent_tid);
	void *fork_context;
};

void tasks_init(struct tasks *tasks, struct profile *profile, struct symbolizer_thread *symbolizer);
void tasks_deinit(struct tasks *tasks);

static inline bool tasks_are_live(const struct tasks *tasks)
{
	return !tasks->binaries.origin.is_recorded;
}

static inline struct mapper tasks_mapper(const struct tasks *tasks, const struct task *task)
{
	return tasks_are_live(tasks) ? (struct mapper){ task->tid, task->process->parent_tid }
				     : (struct mapper){ 0 };
}

/* tasks_has_process() stays true briefly after the process exits. */
bool tasks_has_process(const struct tasks *tasks, int32_t pid);
bool tasks_has_running_process(const struct tasks *tasks, int32_t pid);
/* For a pid that has gone to a process which is not profiled. */
void tasks_forget_process(struct tasks *tasks, int32_t pid);
/* Makes an entry if there is none. */
struct task *tasks_get(struct tasks *tasks, int32_t pid, int32_t tid);
/* The task's thread in the profile, under `name` from now on unless that is NULL. */
thread_id tasks_thread(struct tasks *tasks, struct task *task, const char *name);
void tasks_give_name(struct tasks *tasks, struct task *task, const char *name);
/* Looks for runtimes among the binaries that the process has had loaded. */
void tasks_find_runtimes(struct tasks *tasks, struct process *process);
/* Creates the process's runtimes that symbolize any generated code, unless it has them. */
void tasks_expect_generated_code(struct tasks *tasks, const struct task *task);

/* Returns the new task. */
struct task *tasks_fork(struct tasks *tasks, int32_t pid, int32_t tid, int32_t parent_pid,
			int32_t parent_tid);
void tasks_rename(struct tasks *tasks, int32_t pid, int32_t tid, const char *name, bool is_exec);
void tasks_map(struct tasks *tasks, int32_t pid, int32_t tid, const struct mapped_range *range);
void tasks_exit(struct tasks *tasks, int32_t tid);

/* Reads a running process's threads and mappings from /proc. */
void tasks_scan(struct tasks *tasks, int32_t pid);
/* Call it before a sample of that time is unwound. `thread_name` is the sample's, or NULL. */
void tasks_review_mappings(struct tasks *tasks, struct task *task, uint64_t time,
			   const char *thread_name);
/* After records were lost: reads every known process again, and forgets those that are gone. */
void tasks_rescan(struct tasks *tasks);
/* Call about twice a second. Frees what exited tasks held, and resymbolizes generated code. */
void tasks_sweep(struct tasks *tasks);
/*
 * Symbolizes generated code that was listed only after it was sampled. tasks_sweep() does so too.
 */
void tasks_catch_up(struct tasks *tasks);
/* Processes whose events the kernel has ended, as it does when they run a setuid program. */
uint64_t tasks_count_escaped(const struct tasks *tasks);
