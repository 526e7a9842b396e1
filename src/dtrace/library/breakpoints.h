/* For programs that may be preempted, and those whose probes each have their arguments elsewhere.
 */
#pragma once

#include "arch/operand.h"
#include "dtrace/library/library.h"

static __always_inline void count_drop(enum d_drop drop)
{
	__sync_fetch_and_add(&((struct d_shared *)d_memory)->drops[drop], 1);
}

/*
 * Claims a free scratch area, and returns its offset; 0 if all are taken. `areas` has the offset of
 * the CPU's first area, and in its upper half the size of each.
 */
long d_claim(__u64 areas)
{
	for (__u64 i = 0; i < D_AREAS_FOR_A_CPU; i++) {
		__u64 scratch = (__u32)areas + i * (areas >> 32);
		struct d_firing *firing = at(scratch & ~(sizeof(__u64) - 1));

		if (!__sync_lock_test_and_set(&firing->is_claimed, 1))
			return (long)scratch;
	}
	count_drop(D_DROP_FIRING);
	return 0;
}

struct fetch_call {
	__u64 operand;	 /* its offset in the script's memory */
	__u64 registers; /* the address of the pt_regs */
};

/* Returns whether the operand could be read. */
static __always_inline int fetch(const struct operand *operand, __u64 registers, __u64 *result)
{
	__u64 value = (__u64)operand->value;
	__u64 unused = operand->unused_bits & 63;

	if (operand->kind != OPERAND_CONSTANT)
		value += kernel_word(registers + operand->base);
	if (operand->scale)
		value += kernel_word(registers + operand->index) * operand->scale;
	__u64 word = operand->kind == OPERAND_MEMORY ? 0 : value;
	__u64 size = (63 - unused) / 8 % 8 + 1;

	if (operand->kind == OPERAND_UNKNOWN ||
	    (operand->kind == OPERAND_MEMORY &&
	     bpf_probe_read_user(&word, (__u32)size, (const void *)value)))
		return 0;
	word <<= unused;
	*result = operand->is_signed ? (__u64)((long)word >> unused) : word >> unused;
	return 1;
}

long d_fetch(__u64 scratch)
{
	volatile struct fetch_call *call = at(scratch);
	__u64 value = 0;

	if (!fetch(at(call->operand), call->registers, &value))
		count_drop(D_DROP_ARGUMENT);
	return (long)value;
}
