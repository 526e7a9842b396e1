/* Classifies the instructions that breakpoints replace, for x86-64; see arch/probe_points.h. */
#include "arch/probe_points.h"

#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "base/text.h"

#define STACK_CHECK_LENGTH 6
#define SWITCH_LENGTH 3
#define NOP 0x90
#define OPERAND_SIZE_PREFIX 0x66
#define NO_TRACK_PREFIX 0x3e
#define BOUND_PREFIX 0xf2
#define SHORT_BRANCH 0x70
#define ESCAPE 0x0f
#define LONG_BRANCH 0x80

/* Kernels refuse to probe some instructions, and have mistaken vector instructions for branches. */
bool probe_point_is_safe(struct span code)
{
	static const uint8_t unsafe[] = { 0x62, 0xc4, 0xc5, 0xcc, 0xcd, 0xf0,
					  0xf1, 0xf4, 0x26, 0x2e, 0x36, 0x3e };

	size_t start = 0;

	while (start < code.size && code.data[start] == OPERAND_SIZE_PREFIX)
		start++;
	return start < code.size && !memchr(unsafe, code.data[start], sizeof(unsafe));
}

bool probe_point_is_untracked(struct code_point point)
{
	struct cursor bytes = cursor_at(point.code, point.offset);

	return cursor_u8(&bytes) == NO_TRACK_PREFIX;
}

bool probe_point_is_switch(const struct instruction *instructions, size_t index)
{
	const char *operands = instructions[index].operands;

	/* A relative jump table: the entry is sign-extended, and the table's address is added. */
	for (size_t back = 1; back <= MIN(index, SWITCH_LENGTH) && !strchr(operands, '('); back++) {
		const struct instruction *earlier = &instructions[index - back];

		if (!probe_point_falls_through(earlier))
			return false;
		if (text_ends_with(earlier->operands, operands + 1))
			return text_starts_with(earlier->mnemonic, "add") &&
			       *earlier->operands == '%';
	}
	return false;
}

uint64_t probe_point_jump_table(const struct instruction *jump)
{
	return strstr(jump->operands, "(, %") ? strtoull(jump->operands + 1, NULL, 0) : 0;
}

bool probe_point_condition(struct span code, uint32_t *stays_if)
{
	/* Each has a bit for every value of kernel_registers_conditions() that sets its flag. */
	const uint32_t carry = 0xaaaaaaaa;
	const uint32_t parity = 0xcccccccc;
	const uint32_t zero = 0xf0f0f0f0;
	const uint32_t sign = 0xff00ff00;
	const uint32_t overflow = 0xffff0000;
	const uint32_t holds[] = { overflow,
				   carry,
				   zero,
				   carry | zero,
				   sign,
				   parity,
				   sign ^ overflow,
				   zero | (sign ^ overflow) };
	struct cursor bytes = cursor_at(code, code.size && code.data[0] == BOUND_PREFIX);
	uint8_t first = cursor_u8(&bytes);
	uint8_t condition =
		(uint8_t)(first == ESCAPE ? cursor_u8(&bytes) - LONG_BRANCH : first - SHORT_BRANCH);

	if (condition / 2 >= COUNT_OF(holds))
		return false;
	/* An odd condition is the opposite of the one before. */
	*stays_if = condition % 2 ? holds[condition / 2] : ~holds[condition / 2];
	return true;
}

bool probe_point_switches_stack(const struct instruction *instruction)
{
	return text_starts_with(instruction->mnemonic, "mov") &&
	       text_ends_with(instruction->operands, "), %rsp") &&
	       !strstr(instruction->operands, "(%rbp)");
}

bool probe_point_is_locked(const struct instruction *instruction)
{
	return text_starts_with(instruction->mnemonic, "lock ");
}

bool probe_point_is_system_call(const struct instruction *instruction)
{
	return !strcmp(instruction->mnemonic, "syscall");
}

bool probe_point_may_become_call(const struct instruction *instruction)
{
	return !strcmp(instruction->mnemonic, "nopl");
}

bool probe_point_always_jumps(const struct instruction *instruction)
{
	return strstr(instruction->mnemonic, "jmp");
}

bool probe_point_falls_through(const struct instruction *instruction)
{
	return instruction->kind != INSTRUCTION_RETURN && !probe_point_always_jumps(instruction) &&
	       !TEXT_IS_ANY(instruction->mnemonic, "ud2", "hlt");
}

bool probe_point_is_padding(const struct instruction *instruction)
{
	return TEXT_STARTS_WITH_ANY(instruction->mnemonic, "nop", "int3");
}

bool probe_point_is_usdt_nop(struct span code)
{
	return code.size && code.data[0] == NOP;
}

/* A relative jump ends with its displacement, of one byte or four. */
bool probe_point_may_loop_to_start(struct span code)
{
	for (size_t end = 2; end <= code.size; end++) {
		int32_t far = 0;

		if (end > sizeof(far))
			memcpy(&far, code.data + end - sizeof(far), sizeof(far));
		if (far == -(int64_t)end || (int8_t)code.data[end - 1] == -(int64_t)end)
			return true;
	}
	return false;
}

size_t probe_point_past_stack_check(const struct instruction *instructions, size_t count)
{
	for (size_t i = 0; i + 2 < count && i < STACK_CHECK_LENGTH; i++) {
		if (text_starts_with(instructions[i].mnemonic, "cmp") &&
		    strstr(instructions[i].operands, "(%r14)") &&
		    instructions[i + 1].kind == INSTRUCTION_JUMP)
			return i + 2;
	}
	return 0;
}
