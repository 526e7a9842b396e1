/*
 * An operand: a value's location in a thread's saved registers or memory. BPF programs include this
 * too.
 */
#pragma once

#include <linux/types.h>

enum operand_kind {
	OPERAND_CONSTANT,
	OPERAND_REGISTER,
	OPERAND_MEMORY, /* at `value` plus the registers */
	OPERAND_UNKNOWN,
};

/* All zeroes is the constant 0. Registers are offsets in a struct kernel_registers. */
struct operand {
	__s64 value;
	__u8 kind; /* enum operand_kind */
	__u8 base;
	__u8 index;
	__u8 scale;	  /* 0 if there is no index */
	__u8 unused_bits; /* how many high bits to drop */
	__u8 is_signed;
};

/* How a calling convention treats stacks. All zeroes is C's convention. */
struct stack_policy {
	/* A scheduler switches stacks, and a function's prologue may have its stack grown and
	 * moved. */
	__u8 can_move;
	/* With `can_move`: the register that points to the stack's two bounds, as an offset. */
	__u8 bounds_register;
};
