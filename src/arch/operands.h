/* Where a value is at one instruction: by a calling convention, or as assembly language says. */
#pragma once

#include "arch/operand.h"
#include "base/common.h"

/* How functions are called. A register is given as its offset in struct kernel_registers. */
struct convention {
	const uint8_t *argument_registers;
	size_t register_count; /* further arguments lie above the return address */
	struct stack_policy stacks;
};

#define REGISTER_OFFSET(name) offsetof(struct kernel_registers, name)

extern const struct convention c_convention;

/* At a function's first instruction. */
struct operand operand_of_argument(const struct convention *convention, unsigned index);
/* At its last. */
struct operand operand_of_result(void);
struct operand operand_of_stack_pointer(void);

/*
 * Reads one such as "-4@%esi", "8@-16(%rbp,%rax,8)" or "4@$5". If it is relative to the
 * instruction, as "8@count(%rip)" is, `symbol` gets the name and the caller adds the distance to
 * that.
 */
struct operand operand_parse(const char *text, struct span *symbol);
/* Where a computed jump finds its target, from its operand as disassemble() gives that. */
struct operand operand_of_jump(const char *text);
