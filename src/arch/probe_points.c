#include "arch/probe_points.h"

#include <string.h>

#include "base/text.h"

#define STACK_CHECK_LENGTH 6
#define SWITCH_LENGTH 3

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
