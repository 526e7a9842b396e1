/* Where the kernel of a KVM guest keeps each CPU's steal time. */
#pragma once

#include "base/common.h"

/*
 * The distance in bytes from a CPU's `hrtimer_bases` to its `steal_time`. A timer leads a BPF
 * program to the first. Asking for the second by name needs CONFIG_KALLSYMS_ALL, which small
 * kernels for virtual machines lack. It is 0 if the kernel has no such variable, or was booted to
 * charge steal time to tasks.
 */
int64_t steal_time_offset(void);
