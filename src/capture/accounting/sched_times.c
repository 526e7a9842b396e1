#include "capture/accounting/sched_times.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"
#include "linux/procfs.h"

/* Of cutime in /proc/PID/stat, counted from the field after the name. cstime follows. */
#define CHILDREN_FIELD 14
#define PROCESSOR_FIELD 37

bool sched_times_are_kept(void)
{
	return !access("/proc/self/schedstat", R_OK);
}

bool sched_times_read(int32_t tid, struct sched_times *times, uint64_t *timeslices)
{
	LOCAL_BUFFER(text);
	char *rest;

	if (!procfs_read(tid, "schedstat", &text))
		return false;
	times->runtime = strtoull(buffer_text(&text), &rest, 10);
	times->run_delay = strtoull(rest, &rest, 10);
	*timeslices = strtoull(rest, NULL, 10);
	return true;
}

enum sched_state sched_state_read(int32_t tid, const id_vector *tickless_cpus)
{
	uint32_t parent;
	uint64_t cpu;

	if (procfs_state(tid, &parent) != 'R')
		return STATE_BLOCKED;
	return tickless_cpus->count && procfs_stat_number(tid, PROCESSOR_FIELD, &cpu) &&
			       id_list_contains(tickless_cpus, (uint32_t)cpu)
		       ? STATE_RUNNING
		       : STATE_QUEUED;
}

uint64_t process_cpu_time(int32_t pid, bool with_children)
{
	struct timespec own;
	uint64_t user = 0;
	uint64_t system = 0;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &own))
		return 0;
	if (with_children) {
		procfs_stat_number(pid, CHILDREN_FIELD, &user);
		procfs_stat_number(pid, CHILDREN_FIELD + 1, &system);
	}
	return nanoseconds_of(own) + (user + system) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}
