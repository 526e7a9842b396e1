#include "trace/identity.h"

#include <string.h>
#include <sys/stat.h>

#include "trace/process.h"

/* In /proc/PID/stat, counted from 1 for the field after the name. */
#define START_TIME_FIELD 20
#define STAT_SIZE 512

static __thread uint64_t first_seen __attribute__((tls_model("initial-exec")));

/* The number that ends the target of one of /proc's links, or 0. */
static int32_t number_in_proc(const char *link)
{
	char target[sizeof("2147483647/task/2147483647")] = "";

	syscall(SYS_readlinkat, AT_FDCWD, link, target, sizeof(target) - 1);
	const char *slash = strrchr(target, '/');
	const char *last = slash ? slash : target;

	return (int32_t)take_number(&last);
}

static uint64_t read_start_time(void)
{
	char text[STAT_SIZE];

	read_text("/proc/self/stat", text, sizeof(text));
	const char *at = strrchr(text, ')');

	for (int field = 0; at && field < START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? take_number(&at) : 0;
}

static void identify_process(struct process_identity *identity)
{
	struct stat status;

	*identity = (struct process_identity){ .first_seen = monotonic_time(), .pid = getpid() };
	if (stat("/proc/self/ns/pid", &status))
		return;
	identity->pid_namespace = status.st_ino;
	if (stat("/proc/self", &status))
		return;
	/* A start time is in hundredths of a second. Within one, a new process has a new inode. */
	identity->birth_mark = read_start_time() << 32 ^ status.st_ino;
	if (identity->pid_namespace == INITIAL_PID_NAMESPACE)
		return;
	identity->proc_device = status.st_dev;
	identity->proc_pid = number_in_proc("/proc/self");
}

void identify_thread(struct thread_identity *identity)
{
	struct process_identity *own = &process->identity;
	struct stat status;

	if (!own->pid)
		identify_process(own);
	if (!first_seen)
		first_seen = monotonic_time();
	*identity = (struct thread_identity){ *own, .first_seen = first_seen };
	/* Another /proc may have been mounted since. */
	if (own->proc_pid && own->proc_pid != own->pid && !stat("/proc/self", &status) &&
	    status.st_dev == own->proc_device)
		identity->proc_tid = number_in_proc("/proc/thread-self");
}

uint64_t identify_user_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/user", &status) ? 0 : status.st_ino;
}
