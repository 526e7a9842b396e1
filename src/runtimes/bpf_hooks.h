/*
 * Calls the runtimes' BPF code from every program that copies a stack. A runtime NAME lists its
 * hooks in its meson.build, and declares their structures in NAME/bpf/abi.h. Its user-space code
 * finds them in a raw sample's `runtimes`. All programs share the maps whose names start with
 * "NAME_".
 *
 * A chain of calls has 512 bytes of stack, and Linux 6.1 rounds each frame up to 32. So a hook with
 * large variables must be __noinline, or they would count against every other hook too.
 *
 * `stacks`, in NAME/bpf/stacks.h, is for a runtime that runs code on stacks of its own:
 *
 *	int NAME_find_stacks(struct NAME_stacks *, struct thread_stacks *, __u64 thread_pointer,
 *			     const struct kernel_registers *);
 *
 * It is called for every thread, with zeroes in both structures but for the stack pointer in
 * `native`. It returns 0, and changes nothing, unless the thread is its own.
 *
 * `capture`, in NAME/bpf/capture.h, is for data that would have changed by the time it is read:
 *
 *	int NAME_capture(struct NAME_capture *, __s32 pid, __u64 thread_pointer, __u32 writer,
 *			 __u64 time);
 *
 * It may send memory with unwind/bpf/pieces.h, and returns the number of pieces. Its structure has
 * `was_tried`, the only member that is cleared for it. For a process of its own it sets that, and
 * `frame_count`, from which the sampler forecasts the cost of a sample.
 */
#pragma once

#include "runtimes/bpf_parts.h"
#include "runtimes/captures.h"
#include "unwind/bpf/stack_ranges.h"

static __always_inline void runtimes_clear(struct runtime_captures *captures)
{
	captures->stacks = (struct runtime_stacks){};
#define CLEAR(name) captures->name.was_tried = 0;
	EACH_CAPTURE_HOOK(CLEAR)
#undef CLEAR
}

static __always_inline void runtimes_find_stacks(struct runtime_stacks *found,
						 struct thread_stacks *stacks, __u64 thread_pointer,
						 const struct kernel_registers *registers)
{
#define FIND(name)                                                                                 \
	if (name##_find_stacks(&found->name, stacks, thread_pointer, registers))                   \
		return;
	EACH_STACKS_HOOK(FIND)
#undef FIND
}

/* Returns how many pieces they sent. */
static __always_inline __u32 runtimes_capture(struct runtime_captures *captures, __s32 pid,
					      __u64 thread_pointer, __u32 writer, __u64 time)
{
	__u32 pieces = 0;

#define CAPTURE(name)                                                                              \
	pieces += (__u32)name##_capture(&captures->name, pid, thread_pointer, writer, time);
	EACH_CAPTURE_HOOK(CAPTURE)
#undef CAPTURE
	return pieces;
}

/* Adds the captured frames to *frames. Returns whether any runtime took the process for its own. */
static __always_inline int runtimes_count_frames(const struct runtime_captures *captures,
						 __u32 *frames)
{
	int was_tried = 0;

#define COUNT(name)                                                                                \
	if (captures->name.was_tried) {                                                            \
		was_tried = 1;                                                                     \
		*frames += captures->name.frame_count;                                             \
	}
	EACH_CAPTURE_HOOK(COUNT)
#undef COUNT
	return was_tried;
}
