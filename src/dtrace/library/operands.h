/* Fetches an operand from a register or user memory, such as a USDT probe's argument. */
#pragma once

#include "arch/operand.h"
#include "dtrace/library/library.h"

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
