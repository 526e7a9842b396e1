/* The offset of a process's CLOCK_MONOTONIC from the kernel's own, in a time namespace. */
#pragma once

#include "base/common.h"

/*
 * Nanoseconds that the process's clock is ahead; 0 if that cannot be found. `folder` is the
 * process's, such as "/proc/self".
 */
int64_t time_namespace_offset(const char *folder);
/* The same for the children that it will fork. */
int64_t time_namespace_offset_of_children(const char *folder);
