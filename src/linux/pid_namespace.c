/*
 * A task's NSpid line lists its ids from /proc's namespace inwards, so the length of Sonde's own
 * list says which of them is Sonde's. A task in a sibling namespace has an id at that depth too; a
 * pidfd tells them apart, since it is opened by Sonde's id and its fdinfo gives /proc's.
 *
 * Older kernels give no pidfd for a thread, so there threads are found by a scan, which is cached.
 * Rejected: mounting another /proc, which takes a privilege that Sonde may not have.
 */
#include "linux/pid_namespace.h"

#include <errno.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "linux/system.h"

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif

enum {
	DEPTH_UNKNOWN = -1,
	DEPTH_UNRELATED = -2, /* Sonde is not in /proc's namespace, nor in any inside it */
};

static int known_depth = DEPTH_UNKNOWN;
static pthread_mutex_t scan_lock = PTHREAD_MUTEX_INITIALIZER;
static struct map scanned; /* from a thread's id to its number in /proc */

static void forget_after_fork(void)
{
	known_depth = DEPTH_UNKNOWN;
	scan_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	scanned = (struct map){ 0 };
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_after_fork);
}

/* From a line of ids that tabs separate; 0 if it has too few. */
static int32_t id_at(struct buffer *contents, const char *key, int depth)
{
	const char *rest = system_field(buffer_text(contents), key);

	for (; rest && depth; depth--) {
		rest += strcspn(rest, "\t\n");
		rest = *rest == '\t' ? rest + 1 : NULL;
	}
	return rest ? (int32_t)MAX(strtol(rest, NULL, 10), 0) : 0;
}

/* How many levels Sonde's namespace is inside /proc's. */
static int own_depth(void)
{
	int depth = __atomic_load_n(&known_depth, __ATOMIC_RELAXED);
	LOCAL_BUFFER(status);

	if (depth != DEPTH_UNKNOWN)
		return depth;
	if (!file_read_trusted(AT_FDCWD, "/proc/self/status", &status))
		return DEPTH_UNRELATED;
	for (depth = 0; id_at(&status, "NSpid", depth + 1);)
		depth++;
	__atomic_store_n(&known_depth, depth, __ATOMIC_RELAXED);
	return depth;
}

static int32_t number_by_pidfd(int32_t tid)
{
	AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_open, tid, PIDFD_THREAD);
	LOCAL_BUFFER(details);

	if (fd < 0 && errno == EINVAL)
		fd = (int)syscall(SYS_pidfd_open, tid, 0);
	AUTO_FREE char *path = string_format("/proc/self/fdinfo/%d", fd);

	return fd >= 0 && file_read_trusted(AT_FDCWD, path, &details) ? id_at(&details, "Pid", 0)
								      : 0;
}

int32_t pid_from_proc(int32_t number)
{
	int depth = own_depth();
	LOCAL_BUFFER(status);

	if (depth <= 0)
		return depth ? 0 : number;
	AUTO_FREE char *path = string_format("/proc/%d/status", number);

	if (!file_read_trusted(AT_FDCWD, path, &status))
		return 0;
	int32_t pid = id_at(&status, "NStgid", depth);

	return pid && number_by_pidfd(pid) == id_at(&status, "NStgid", 0)
		       ? id_at(&status, "NSpid", depth)
		       : 0;
}

static int32_t number_in(const char *path)
{
	return (int32_t)strtol(text_base_name(path), NULL, 10);
}

static void scan_threads_of(const char *process)
{
	AUTO_FREE char *pattern = string_format("%s/task/*", process);
	CLEANUP(globfree) glob_t threads = { 0 };

	glob(pattern, GLOB_NOSORT, NULL, &threads);
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		intptr_t number = number_in(threads.gl_pathv[i]);
		int32_t tid = pid_from_proc((int32_t)number);

		if (tid)
			map_put(&scanned, (uint64_t)tid, (void *)number);
	}
}

static void scan(void)
{
	CLEANUP(globfree) glob_t processes = { 0 };

	map_deinit(&scanned);
	glob("/proc/[1-9]*", GLOB_NOSORT, NULL, &processes);
	for (size_t i = 0; i < processes.gl_pathc; i++) {
		if (pid_from_proc(number_in(processes.gl_pathv[i])))
			scan_threads_of(processes.gl_pathv[i]);
	}
}

static int32_t number_by_scan(int32_t tid)
{
	pthread_mutex_lock(&scan_lock);
	int32_t number = (int32_t)(intptr_t)map_get(&scanned, (uint64_t)tid);

	if (!number || pid_from_proc(number) != tid) {
		scan();
		number = (int32_t)(intptr_t)map_get(&scanned, (uint64_t)tid);
	}
	pthread_mutex_unlock(&scan_lock);
	return number;
}

int32_t pid_to_proc(int32_t tid)
{
	int depth = own_depth();

	if (depth <= 0 || tid <= 0)
		return depth ? 0 : tid;
	int32_t number = number_by_pidfd(tid);

	/* A task that is gone is not worth a scan. */
	return number || sched_getscheduler(tid) < 0 ? number : number_by_scan(tid);
}
