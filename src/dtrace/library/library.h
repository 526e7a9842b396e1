/*
 * Helpers for the BPF library's subroutines.
 *
 * A subroutine is verified once, however often it is called, and in a time that does not depend on
 * strsize: a loop is a bpf_loop() callback, and its state lives in the script's memory, where the
 * verifier does not track it. Each subroutine gets `scratch`, the offset of a struct d_call.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "dtrace/library/abi.h"

#define STEP_LIMIT (1 << 23)
#define GO_ON 0
#define DONE 1

/* generate/link.c relocates these. */
extern char d_memory[];
extern char d_memory_mask[];

/* A pointer into the script's memory. Whatever the offset, the mask keeps it inside. */
static __always_inline void *at(__u64 offset)
{
	__u64 mask = (__u64)d_memory_mask;

	barrier_var(mask);
	offset &= mask;
	barrier_var(offset);
	return d_memory + offset;
}

static __always_inline __u8 byte_at(__u64 offset)
{
	return *(volatile __u8 *)at(offset);
}

static __always_inline void set_byte(__u64 offset, __u64 byte)
{
	*(volatile __u8 *)at(offset) = (__u8)byte;
}

static __always_inline __u64 string_size(void)
{
	return ((volatile struct d_shared *)d_memory)->string_size;
}

static __always_inline void count_drop(enum d_drop drop)
{
	__sync_fetch_and_add(&((struct d_shared *)d_memory)->drops[drop], 1);
}

static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (const void *)address);
	return word;
}

/*
 * Defines a bpf_loop() callback. In its body, `call` is the struct d_call as `type` describes it.
 */
#define STEP(name, type)                                                                           \
	static __always_inline long name##_body(volatile type *call); /* NOLINT */                 \
	static long name(__u32 round, const __u64 *scratch)                                        \
	{                                                                                          \
		(void)round;                                                                       \
		return name##_body(at(*scratch)) ? DONE : GO_ON;                                   \
	}                                                                                          \
	static __always_inline long name##_body(volatile type *call) /* NOLINT */

static __always_inline void repeat(void *step, __u64 scratch)
{
	bpf_loop(STEP_LIMIT, step, &scratch, 0);
}

/* The last words of a call's state, which any subroutine may use to measure and copy strings. */
struct copy_state {
	__u64 others[D_CALL_ARGUMENT_COUNT + D_CALL_STATE_COUNT - 3];
	__u64 from;
	__u64 to;
	__u64 left;
};

STEP(pass_byte, struct copy_state)
{
	if (!call->left || !byte_at(call->from))
		return DONE;
	call->from++;
	call->left--;
	return GO_ON;
}

static __always_inline __u64 length_of(__u64 scratch, __u64 string)
{
	volatile struct copy_state *run = at(scratch);

	run->from = string;
	run->left = string_size();
	repeat(pass_byte, scratch);
	return run->from - string;
}

STEP(copy_byte, struct copy_state)
{
	__u8 byte = byte_at(call->from);

	if (!call->left || !byte)
		return DONE;
	set_byte(call->to++, byte);
	call->from++;
	call->left--;
	return GO_ON;
}

/* Copies up to `count` characters, and returns where they end. */
static __always_inline __u64 copy_text(__u64 scratch, __u64 to, __u64 from, __u64 count)
{
	volatile struct copy_state *run = at(scratch);

	run->from = from;
	run->to = to;
	run->left = count;
	repeat(copy_byte, scratch);
	return run->to;
}
