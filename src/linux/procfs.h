/*
 * Reads processes and threads from /proc. Any of them may be gone by the time it is asked. Ids are
 * those of Sonde's pid namespace, which need not be /proc's, so every path to a task comes from
 * here.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

/* It follows the path of a mapped file. */
#define DELETED_SUFFIX " (deleted)"

/* One memory mapping of a process, from /proc/PID/maps or a perf record. */
struct mapped_range {
	uint64_t start;
	uint64_t size;
	uint64_t offset;
	uint64_t device;
	uint64_t inode;	     /* 0 if no file is behind it, or it has a build id in place of these */
	uint64_t generation; /* of the inode; 0 if unknown */
	const char *path;
	const char *build_id; /* from perf alone: hex, or "" */
	bool is_executable;   /* from /proc alone */
};

struct task_status {
	int32_t pid;
	int32_t inner_pid; /* as the process itself sees it */
	uint32_t uid;
	bool is_running; /* and not a zombie */
};

/* A blocked thread: off its CPU, and not runnable. */
struct blocked_thread {
	char state; /* S, D, T or I */
	uint32_t cpu;
	char function[64]; /* its wchan; "" if that is hidden */
	long system_call;  /* -1 if it is in none, or that is hidden */
	uint64_t pc;	   /* both 0 if this user may not trace it */
	uint64_t sp;
	bool names_socket; /* in the first argument of its system call */
};

void procfs_list_processes(id_vector *pids);
void procfs_list_threads(int32_t pid, id_vector *tids);
/* The path of one of the task's files, such as "exe" or "task/TID/stat". The caller frees it. */
char *procfs_path(int32_t tid, const char *name);
/* The path of the link in map_files that leads to a mapping's file. The caller frees it. */
char *procfs_mapping_path(int32_t tid, const struct mapped_range *range);
/* The inode of the task's mount namespace; 0 if that cannot be had. */
uint64_t procfs_mount_namespace(int32_t tid);
/* The same for its pid namespace. */
uint64_t procfs_pid_namespace(int32_t tid);
/* The same for its user namespace. */
uint64_t procfs_user_namespace(int32_t tid);
/* The thread's id in its own pid namespace; 0 if it is gone. */
int32_t procfs_inner_id(int32_t tid);
/* Replaces `contents` with one of the task's files. An id in its text needs pid_from_proc(). */
bool procfs_read(int32_t tid, const char *name, struct buffer *contents);
#define PROCFS_START_TIME 20
/* A field of the thread's stat, counted from 1 for the one after its name. */
bool procfs_stat_number(int32_t tid, int number, uint64_t *value);
bool procfs_is_kernel_thread(int32_t tid);
/* The letter that ps shows, or 0 if the task is gone. */
char procfs_state(int32_t tid, uint32_t *parent);
bool procfs_status(int32_t tid, struct task_status *status);
/* True while any thread runs, even if the first has exited. */
bool procfs_process_is_running(int32_t pid);
bool procfs_thread_name(int32_t tid, struct buffer *name);
/* Whether the task exists, and has not begun to exit. */
bool procfs_task_goes_on(int32_t tid);
/* False unless the thread is blocked. */
bool procfs_blocked_thread(int32_t tid, struct blocked_thread *blocked);
/* On the wall clock, in nanoseconds; 0 if unknown. */
uint64_t procfs_start_time(int32_t tid);
/* Nanoseconds by which the task's CLOCK_MONOTONIC is ahead of Sonde's clock. */
int64_t procfs_clock_offset(int32_t tid);
/* The root directory as the task sees it, or -1. */
int procfs_open_root(int32_t tid);

typedef void (*mapping_visitor)(void *context, const struct mapped_range *range);

/* Returns whether the task had any executable memory to list. If not, errno is 0 or says why. */
bool procfs_each_mapping(int32_t tid, mapping_visitor visit, void *context);
/* The same for all of its mappings, in the order of the addresses. */
bool procfs_each_range(int32_t tid, mapping_visitor visit, void *context);
/* The device and inode that the kernel reports for a mapping of this file. */
bool procfs_describe_mapping(int fd, struct mapped_range *range);
