#include "arch/probe_points.h"

#include <string.h>

#include "base/text.h"

#define STACK_CHECK_LENGTH 6
#define SWITCH_LENGTH 3
#define NOP 0x90

/* Kernels refuse some of these, and have mistaken vector instructions for branches. */
bool probe_point_is_safe(struct span code)
{
	static const uint8_t unsafe[] = { 0x62, 0xc4, 0xc5, 0xcc, 0xcd, 0xf0,
					  0xf1, 0xf4, 0x26, 0x2e, 0x36, 0x3e };

	return code.size && !memchr(unsafe, code.data[0], sizeof(unsafe));
}

bool probe_point_is_switch(const struct instruction *instructions, size_t index)
{
	const char *operands = instructions[index].operands;

	if (strstr(operands, "(, %"))
		return true;
	/* A table of distances: the entry is widened, and the table's address is added. */
	for (size_t back = 1; back <= MIN(index, SWITCH_LENGTH) && !strchr(operands, '('); back++) {
		const struct instruction *earlier = &instructions[index - back];

		if (text_starts_with(earlier->mnemonic, "add") && *earlier->operands == '%' &&
		    text_ends_with(earlier->operands, operands + 1))
			return true;
	}
	return false;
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

bool probe_point_is_mark(struct span code)
{
	return code.size && code.data[0] == NOP;
}

/* A jump ends with the distance from its own end, in one byte or four. */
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
