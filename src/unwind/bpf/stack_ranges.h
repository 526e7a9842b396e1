/* What a runtime's `stacks` hook tells the stack copier; see runtimes/bpf_hooks.h. */
#pragma once

#include "unwind/bpf/pieces.h"

/* From the stack pointer up to the top. All zeroes is empty. */
struct stack_range {
	__u64 sp;
	__u64 top;
};

/* A thread's stacks, apart from its alternate signal stack. */
struct thread_stacks {
	/* The stack that the thread was created with. If `top` is 0, stack_copy.h finds it. */
	struct stack_range native;
	struct stack_range coroutine; /* a stack that the runtime allocated */
	int is_on_coroutine;	      /* so that stack is copied first, should space run short */
};

/* `saved` points into a struct kernel_registers in the kernel's memory. */
static __always_inline __u64 read_register(const __u64 *saved)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), saved);
	return value;
}
