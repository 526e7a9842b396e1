/* Recognizes calls, prologues and stubs by their bytes, for x86-64; see arch/code.h. */
#include "arch/code.h"

#include "base/cursor.h"

#define END_BRANCH "\xf3\x0f\x1e\xfa"
#define PUSH_FRAME_POINTER "\x55"
#define SET_FRAME_POINTER "\x48\x89\xe5"
#define SET_FRAME_POINTER_32 "\x89\xe5"
#define SET_STACK_POINTER_FROM_RBX "\x48\x89\xdc"
#define RETURN "\xc3"
#define SYSCALL "\x0f\x05"
#define CLONE "\xb8\x38\x00\x00\x00" SYSCALL
#define CLONE3 "\xb8\xb3\x01\x00\x00" SYSCALL
#define JUMP_THROUGH_POINTER "\xff\x25"
#define CALL_THROUGH_POINTER "\xff\x15"
#define BOUND_PREFIX "\xf2"
#define SIGRETURN_64 "\x48\xc7\xc0\x0f\x00\x00\x00" SYSCALL
#define SIGRETURN_32 "\xb8\x0f\x00\x00\x00" SYSCALL

#define ADD_TO_EAX 0x05
#define ADD_TO_REGISTER 0x81
#define XOR 0x31
#define REX_HIGH_REGISTERS "\x45"
#define LOAD 0x8b
#define LOAD_ADDRESS 0x8d
#define JUMP_DIRECT 0xe9
#define JUMP_SHORT 0xeb
#define BREAKPOINT 0xcc
#define CALL_DIRECT 0xe8
#define CALL_DIRECT_SIZE 5
#define CALL_INDIRECT 0xff
#define CALL_INDIRECT_LONGEST 7
/* After its system call, clone has a test, two short branches and a return. */
#define CLONE_TAIL_SIZE 7

static bool matches(struct code_point point, ptrdiff_t distance, const char *bytes, size_t size)
{
	struct cursor code = cursor_at(point.code, point.offset + (size_t)distance);
	const uint8_t *found = cursor_bytes(&code, size);

	return found && !memcmp(found, bytes, size);
}

#define MATCHES(point, distance, bytes) matches(point, distance, bytes, sizeof(bytes) - 1)
#define SKIP(point, bytes)                                                                         \
	(MATCHES(point, 0, bytes) &&                                                               \
	 ((point).offset += sizeof(bytes) - 1, (point).address += sizeof(bytes) - 1, true))

static bool is_in_sigreturn(struct code_point point)
{
	const ptrdiff_t long_move = sizeof(SIGRETURN_64) - sizeof(SYSCALL);
	const ptrdiff_t short_move = sizeof(SIGRETURN_32) - sizeof(SYSCALL);

	return MATCHES(point, 0, SIGRETURN_64) || MATCHES(point, -long_move, SIGRETURN_64) ||
	       MATCHES(point, -long_move - 2, SIGRETURN_64) || MATCHES(point, 0, SIGRETURN_32) ||
	       MATCHES(point, -short_move, SIGRETURN_32) ||
	       MATCHES(point, -short_move - 2, SIGRETURN_32);
}

/* With -fzero-call-used-regs, registers are cleared between the frame's end and the return. */
static bool only_clears_and_returns(struct code_point point)
{
	while (!MATCHES(point, 0, RETURN)) {
		(void)SKIP(point, REX_HIGH_REGISTERS);
		struct cursor code = cursor_at(point.code, point.offset);
		uint8_t opcode = cursor_u8(&code);
		uint8_t operand = cursor_u8(&code);

		if (opcode != XOR || operand >> 6 != 3 || (operand >> 3 & 7) != (operand & 7))
			return false;
		point.offset += 2;
	}
	return true;
}

/* `mov (%esp), REGISTER; ret`, by which 32-bit code learns its own address. */
static bool is_pc_thunk(struct cursor code)
{
	const uint8_t register_bits = 7 << 3;

	return cursor_u8(&code) == LOAD && (cursor_u8(&code) & ~register_bits) == 0x04 &&
	       cursor_u8(&code) == 0x24 && cursor_u8(&code) == (uint8_t)RETURN[0];
}

bool code_is_before_prologue(struct code_point point)
{
	uint64_t target;

	if (!code_follows_call(point, &target) || !target ||
	    !is_pc_thunk(cursor_at(point.code, point.offset + (size_t)(target - point.address))))
		return false;
	struct cursor code = cursor_at(point.code, point.offset);
	uint8_t opcode = cursor_u8(&code);
	ptrdiff_t size = (opcode == ADD_TO_EAX ? 1 : 2) + (ptrdiff_t)sizeof(int32_t);

	return (opcode == ADD_TO_EAX || opcode == ADD_TO_REGISTER) &&
	       MATCHES(point, size, PUSH_FRAME_POINTER SET_FRAME_POINTER_32);
}

static bool is_at_call_before_prologue(struct code_point point)
{
	return code_is_before_prologue(code_point_after(point, CALL_DIRECT_SIZE));
}

enum code_shape code_shape_at(struct code_point point)
{
	if (is_in_sigreturn(point))
		return SHAPE_SIGRETURN;
	for (ptrdiff_t back = sizeof(CLONE) - sizeof(SYSCALL);
	     back < (ptrdiff_t)sizeof(CLONE) + CLONE_TAIL_SIZE; back++) {
		if (MATCHES(point, -back, CLONE) || MATCHES(point, -back, CLONE3))
			return SHAPE_AFTER_CLONE;
	}
	if (MATCHES(point, 0, END_BRANCH) || MATCHES(point, 0, PUSH_FRAME_POINTER) ||
	    is_at_call_before_prologue(point) || code_is_before_prologue(point) ||
	    only_clears_and_returns(point))
		return SHAPE_NO_FRAME;
	if (MATCHES(point, 0, SET_FRAME_POINTER) ||
	    MATCHES(point, -1, PUSH_FRAME_POINTER SET_FRAME_POINTER_32))
		return SHAPE_FRAME_POINTER_PUSHED;
	return SHAPE_UNKNOWN;
}

bool code_is_branch_target(struct code_point point)
{
	return MATCHES(point, 0, END_BRANCH);
}

bool code_builds_frame(struct code_point point)
{
	(void)SKIP(point, END_BRANCH);
	return MATCHES(point, 0, PUSH_FRAME_POINTER) || is_at_call_before_prologue(point);
}

bool code_abandons_stack(struct code_point point)
{
	(void)SKIP(point, END_BRANCH);
	return MATCHES(point, 0, SET_STACK_POINTER_FROM_RBX);
}

/* The length of an indirect call, from the one or two bytes after its opcode; 0 if it is none. */
static size_t indirect_call_size(uint8_t operand, uint8_t index)
{
	const unsigned call_extension = 2;
	const unsigned needs_index = 4;
	const unsigned no_base = 5;
	unsigned mode = operand >> 6;
	unsigned base = operand & 7;
	size_t size = 2;

	if ((operand >> 3 & 7) != call_extension)
		return 0;
	if (mode == 3)
		return size;
	if (base == needs_index) {
		size++;
		base = index & 7;
	}
	if (mode == 1)
		return size + sizeof(int8_t);
	return mode == 2 || base == no_base ? size + sizeof(int32_t) : size;
}

bool code_follows_call(struct code_point point, uint64_t *target)
{
	struct cursor direct = cursor_at(point.code, point.offset - CALL_DIRECT_SIZE);

	*target = 0;
	if (cursor_u8(&direct) == CALL_DIRECT) {
		*target = point.address + (uint64_t)cursor_signed(&direct, sizeof(int32_t));
		return true;
	}
	for (size_t size = 2; size <= CALL_INDIRECT_LONGEST; size++) {
		struct cursor call = cursor_at(point.code, point.offset - size);
		uint8_t opcode = cursor_u8(&call);
		uint8_t operand = cursor_u8(&call);

		if (opcode == CALL_INDIRECT &&
		    indirect_call_size(operand, cursor_u8(&call)) == size)
			return true;
	}
	return false;
}

bool code_follows_global_call(struct code_point point)
{
	return MATCHES(point, -(ptrdiff_t)(sizeof(CALL_THROUGH_POINTER) - 1 + sizeof(int32_t)),
		       CALL_THROUGH_POINTER);
}

bool code_is_filler(uint8_t byte)
{
	return !byte || byte == BREAKPOINT;
}

uint64_t code_plt_slot(struct code_point point)
{
	(void)SKIP(point, END_BRANCH);
	(void)SKIP(point, BOUND_PREFIX);
	if (!SKIP(point, JUMP_THROUGH_POINTER))
		return 0;
	struct cursor operand = cursor_at(point.code, point.offset);

	return point.address + sizeof(int32_t) + (uint64_t)cursor_signed(&operand, sizeof(int32_t));
}

uint64_t code_far_branch(struct code_point point)
{
	struct cursor rest = cursor_at(point.code, point.offset);
	uint8_t first = cursor_u8(&rest);

	if (first != 0xe9 && (first != 0x0f || cursor_u8(&rest) >> 4 != 8))
		return 0;
	uint64_t distance = (uint64_t)cursor_signed(&rest, sizeof(int32_t));

	return rest.failed ? 0 : point.address + (first == 0xe9 ? 5 : 6) + distance;
}

uint64_t code_relative_reference(struct code_point point, uint64_t *end)
{
	const uint8_t register_bits = 7 << 3;
	const uint8_t by_instruction_pointer = 5;
	struct cursor rest = cursor_at(point.code, point.offset);
	uint8_t first = cursor_u8(&rest);
	size_t opcode_size = 1;
	size_t size = sizeof(int32_t);

	if (first == JUMP_SHORT || first >> 4 == 7) {
		size = sizeof(int8_t);
	} else if (first == CALL_INDIRECT || first == LOAD || first == LOAD_ADDRESS) {
		if ((cursor_u8(&rest) & ~register_bits) != by_instruction_pointer)
			return 0;
		opcode_size++;
	} else if (first == 0x0f && cursor_u8(&rest) >> 4 == 8) {
		opcode_size++;
	} else if (first != CALL_DIRECT && first != JUMP_DIRECT) {
		return 0;
	}
	uint64_t distance = (uint64_t)cursor_signed(&rest, size);

	*end = point.address + opcode_size + size;
	return rest.failed ? 0 : *end + distance;
}
