/*
 * Translates between the ids of Sonde's pid namespace, which system calls and perf use, and those
 * of the namespace that /proc was mounted for. They differ after `unshare -pf` with no new /proc.
 * Any thread may call these.
 */
#pragma once

#include "base/common.h"

/* The task's number in /proc; 0 if it is gone, or /proc does not show it. */
int32_t pid_to_proc(int32_t tid);
/* The id of the task that has this number in /proc; 0 if it is outside Sonde's namespace. */
int32_t pid_from_proc(int32_t number);
