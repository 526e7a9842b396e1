/*
 * Copies the current process's memory into a BPF ring buffer. A reservation must have a constant
 * size, so memory goes in pieces of one page. That also lets an untouched page be skipped. The
 * sample's head is reserved first and submitted last: a reader that sees it has all of its pieces.
 */
#pragma once

#include "unwind/bpf/rings.h"

/* A bad address would cost a page fault, so the plainly bad ones are never tried. */
static __always_inline int is_user_address(__u64 address)
{
	return address >= LOWEST_USER_ADDRESS && address < USER_ADDRESS_END;
}

/* `address` must be aligned to a word. */
static __always_inline int read_user(void *into, __u32 size, __u64 address)
{
	return is_user_address(address) && address % sizeof(__u64) == 0 &&
	       !bpf_probe_read_user(into, size, (const void *)address);
}

static __always_inline __u64 read_user_word(__u64 address)
{
	__u64 word = 0;

	read_user(&word, sizeof(word), address);
	return word;
}

/* Global BPF functions are verified once, however often they are called. */

/* Returns 1 if it copied the piece, 0 for a hole, and a large count if the ring is full. */
#define RING_FULL (1 << 16)
__noinline int copy_piece(__u64 page, __u64 start, __u64 end, __u32 writer)
{
	__u64 address = page < start ? start : page;
	__u64 size = (page + STACK_PAGE_SIZE < end ? page + STACK_PAGE_SIZE : end) - address;

	barrier_var(size);
	if (size > STACK_PAGE_SIZE)
		return 0;
	struct sampler_piece *piece = ring_reserve(sizeof(*piece));

	if (!piece)
		return RING_FULL;
	if (bpf_probe_read_user(piece->bytes, (__u32)size, (const void *)address)) {
		bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
		return 0;
	}
	piece->record = (struct sampler_record){ SAMPLER_PIECE, writer };
	piece->address = address;
	piece->size = size;
	bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
	return 1;
}

/* Two short loops, one inside the other, take far less time to verify than one long one. */
#define PAGES_IN_A_RUN 24
__noinline int copy_run(__u64 page, __u64 start, __u64 end, __u32 writer)
{
	int pieces = 0;

	for (int i = 0; i < PAGES_IN_A_RUN && page < end; i++, page += STACK_PAGE_SIZE)
		pieces += copy_piece(page, start, end, writer);
	return pieces;
}

__noinline int copy_range(__u64 start, __u64 end, __u32 writer)
{
	const __u64 run_size = PAGES_IN_A_RUN * STACK_PAGE_SIZE;
	__u64 page = start & ~(STACK_PAGE_SIZE - 1);
	int pieces = 0;

	for (__u64 i = 0; i <= SAMPLER_STACK_LIMIT / run_size + 1 && page < end;
	     i++, page += run_size)
		pieces += copy_run(page, start, end, writer);
	return pieces;
}
