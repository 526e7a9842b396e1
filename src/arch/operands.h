/* Locates arguments, results and USDT operands, by a calling convention or from assembly syntax. */
#pragma once

#include "arch/operand.h"
#include "base/common.h"

/* A calling convention. A register is given as its offset in struct kernel_registers. */
struct convention {
	const uint8_t *argument_registers;
	size_t register_count; /* further arguments lie above the return address */
	struct stack_policy stacks;
};

#define REGISTER_OFFSET(name) offsetof(struct kernel_registers, name)

extern const struct convention c_convention;

/* Valid at a function's first instruction. */
struct operand operand_of_argument(const struct convention *convention, unsigned index);
/* Valid at a function's return instruction. */
struct operand operand_of_result(void);
struct operand operand_of_stack_pointer(void);

/*
 * Parses a USDT argument such as "-4@%esi", "8@-16(%rbp,%rax,8)" or "4@$5". If it is PC-relative,
 * as "8@count(%rip)" is, `symbol` gets the name and the caller adds the distance to that symbol.
 */
struct operand operand_parse(const char *text, struct span *symbol);
/* The location of an indirect jump's target, from the operand that disassemble() prints. */
struct operand operand_of_jump(const char *text);
