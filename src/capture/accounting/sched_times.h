/*
 * A task's runtime and run_delay from /proc/PID/schedstat, and a process's CPU-time clock. Any user
 * can read these.
 */
#pragma once

#include "base/vector.h"
#include "capture/bpf/targets_abi.h"

/* False if the kernel keeps no run_delay. sched_times_read() then always fails. */
bool sched_times_are_kept(void);
bool sched_times_read(int32_t tid, struct sched_times *times, uint64_t *timeslices);
/* /proc does not tell running from queued. A runnable task whose counters stand still is queued,
 * unless its CPU is under nohz_full. */
enum sched_state sched_state_read(int32_t tid, const id_vector *tickless_cpus);
/* In nanoseconds, with its threads that have exited, and perhaps the children that it has reaped.
 * 0 if it is gone. */
uint64_t process_cpu_time(int32_t pid, bool with_children);
