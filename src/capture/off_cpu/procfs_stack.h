/* Reads a sleeping thread's state, wait channel and user stack without BPF, through /proc. */
#pragma once

#include "model/wait.h"
#include "unwind/resolver.h"

/*
 * Sets the wait's state, reason and CPU, and its thread and stack if this user may trace the
 * thread. False if the thread is runnable. The stack is true only if the thread slept on until the
 * call returned.
 */
bool procfs_stack_read(struct resolver *resolver, int32_t pid, int32_t tid, struct wait *wait);
