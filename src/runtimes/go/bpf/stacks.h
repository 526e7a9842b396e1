/*
 * Finds the stacks of a Go thread. Go keeps its bounds in the runtime's g structure: one for each
 * goroutine, and g0 for each thread's system stack. A candidate is believed only if its thread's
 * g0 points back to that thread, so no other program is taken for Go.
 */
#pragma once

#include "runtimes/go/bpf/abi.h"
#include "runtimes/go/registers_x86_64.h"
#include "unwind/bpf/stack_ranges.h"

/* The start of runtime.g. Go's assembly code fixes this layout. */
struct goroutine {
	__u64 stack_low;
	__u64 stack_high;
	__u64 guards_and_lists[4];
	__u64 thread;
	__u64 saved_sp;
	__u64 saved_pc;
};

/* runtime.m has g0 first. Its curg is in one of these words, depending on the release. */
#define GO_RUNNING_FIRST_WORD 20
#define GO_RUNNING_WORDS 7
/* The most that two callbacks' frames lie apart on one system stack. */
#define GO_CALLBACK_DISTANCE (64ULL << 20)
/* Start-up frames lie above the part of a system stack that Go knows. */
#define GO_SYSTEM_STACK_SLACK STACK_PAGE_SIZE

struct go_thread {
	struct goroutine system;
	struct goroutine running; /* zeroes if it has none */
	int is_current;		  /* g is still curg, so its saved SP and PC are stale */
};

static __always_inline int find_go_thread(__u64 current, struct go_thread *go)
{
	if (!read_user(&go->running, sizeof(go->running), current) ||
	    go->running.stack_low >= go->running.stack_high)
		return 0;
	__u64 thread = go->running.thread;
	__u64 system = read_user_word(thread);

	if (!read_user(&go->system, sizeof(go->system), system) || go->system.thread != thread ||
	    go->system.stack_low >= go->system.stack_high)
		return 0;
	for (__u64 i = 0; i < GO_RUNNING_WORDS; i++) {
		__u64 candidate =
			read_user_word(thread + (GO_RUNNING_FIRST_WORD + i) * sizeof(__u64));

		go->is_current = candidate == current;
		if (candidate != system &&
		    read_user(&go->running, sizeof(go->running), candidate) &&
		    go->running.thread == thread)
			return 1;
	}
	go->running = (struct goroutine){ 0 };
	return 1;
}

/* A C library's thread pointer points to itself. Without cgo, Go sets up one that does not. */
static __always_inline int is_libc_thread(__u64 thread_pointer)
{
	return read_user_word(thread_pointer) == thread_pointer;
}

/*
 * During a callback from C, g0's saved stack pointer is that of runtime.cgocallback's frame, whose
 * first word holds the value before: another address in the same stack. The unwinder verifies the
 * frame, so a false match costs only a copy.
 */
static __always_inline int may_be_in_callback(const struct go_thread *go)
{
	__u64 sp = go->system.saved_sp;

	return sp && read_user_word(sp) - sp + GO_CALLBACK_DISTANCE < 2 * GO_CALLBACK_DISTANCE;
}

static __always_inline int is_on_stack(const struct goroutine *goroutine, __u64 sp)
{
	return sp >= goroutine->stack_low && sp < goroutine->stack_high;
}

/*
 * The `stacks` hook: finds the goroutine's stack, and the system stack if it is in use or C has
 * called back.
 */
static __noinline int go_find_stacks(struct go_stacks *found, struct thread_stacks *stacks,
				     __u64 thread_pointer, const struct kernel_registers *registers)
{
	__u64 sp = stacks->native.sp;
	struct go_thread go = { 0 };

	if (!find_go_thread(read_user_word(thread_pointer - GOROUTINE_BELOW_THREAD_POINTER), &go) &&
	    !find_go_thread(read_register(&registers->GOROUTINE_REGISTER), &go))
		return 0;
	int has_cgo = go.system.thread && is_libc_thread(thread_pointer);

	if (has_cgo && may_be_in_callback(&go))
		found->callback_sp = go.system.saved_sp;
	if (is_on_stack(&go.running, sp)) {
		stacks->is_on_coroutine = 1;
		stacks->coroutine = (struct stack_range){ sp, go.running.stack_high };
		stacks->native.sp = found->callback_sp;
		return 1;
	}
	/* Of a thread that C made, Go may know only the part of the stack below the callback. */
	if (!has_cgo && is_on_stack(&go.system, sp))
		stacks->native.top = go.system.stack_high + GO_SYSTEM_STACK_SLACK;
	stacks->coroutine = (struct stack_range){ go.running.stack_low, go.running.stack_high };
	if (!go.is_current && is_on_stack(&go.running, go.running.saved_sp)) {
		stacks->coroutine.sp = found->resume_sp = go.running.saved_sp;
		found->resume_pc = go.running.saved_pc;
	}
	return 1;
}
