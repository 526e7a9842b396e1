/* Each CPU's user, system, idle, interrupt and steal time, from /proc/stat. */
#pragma once

#include "model/cpu_usage.h"

/* Replaces `totals` with the present ones, and `changes` with what they have gained. */
void proc_stat_update(cpu_usages *totals, cpu_usages *changes);
