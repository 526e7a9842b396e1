/* What the BPF code that finds a Go thread's stacks passes to the unwinder. */
#pragma once

#include <linux/types.h>

struct go_stacks {
	/* Where the goroutine stopped, if its thread now runs on the system stack; else zeroes. */
	__u64 resume_sp;
	__u64 resume_pc;
	__u64 callback_sp; /* of the innermost runtime.cgocallback on the system stack, or 0 */
};
