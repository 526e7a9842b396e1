#include "unwind/dwarf_expression.h"

#include <dwarf.h>

#define DEPTH_LIMIT 32
/* Branches can loop. */
#define STEP_LIMIT 256
#define WORD_BITS 64

/* DWARF's stack machine. Any failure is recorded by failing `code`. */
struct machine {
	struct span whole;
	struct cursor code;
	const struct registers *registers;
	struct stack_copy *memory;
	uint64_t stack[DEPTH_LIMIT];
	size_t depth;
};

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == DEPTH_LIMIT)
		cursor_fail(&machine->code);
	else
		machine->stack[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, size_t below_top)
{
	if (below_top < machine->depth)
		return machine->stack[machine->depth - 1 - below_top];
	cursor_fail(&machine->code);
	return 0;
}

static uint64_t pop(struct machine *machine)
{
	uint64_t top = peek(machine, 0);

	machine->depth -= machine->depth > 0;
	return top;
}

static void push_register(struct machine *machine, uint64_t number)
{
	if (number < REGISTER_COUNT)
		push(machine,
		     machine->registers->values[number] + (uint64_t)cursor_sleb(&machine->code));
	else
		cursor_fail(&machine->code);
}

static void dereference(struct machine *machine, size_t size)
{
	uint64_t word = 0;

	if ((size != sizeof(uint32_t) && size != sizeof(uint64_t)) ||
	    !stack_copy_read(machine->memory, pop(machine), size, &word))
		cursor_fail(&machine->code);
	push(machine, word);
}

static void branch(struct machine *machine, bool is_taken)
{
	int64_t distance = cursor_signed(&machine->code, sizeof(int16_t));

	if (is_taken && !machine->code.failed)
		machine->code = cursor_at(machine->whole, machine->whole.size - machine->code.left +
								  (uint64_t)distance);
}

static uint64_t combine(struct machine *machine, uint8_t opcode, uint64_t left, uint64_t right)
{
	switch (opcode) {
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_shl:
		return right < WORD_BITS ? left << right : 0;
	case DW_OP_shr:
		return right < WORD_BITS ? left >> right : 0;
	case DW_OP_shra:
		return (uint64_t)((int64_t)left >> MIN(right, WORD_BITS - 1));
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	default:
		cursor_fail(&machine->code);
		return 0;
	}
}

static void execute_binary(struct machine *machine, uint8_t opcode)
{
	uint64_t right = pop(machine);
	uint64_t left = pop(machine);

	if (opcode == DW_OP_swap)
		push(machine, right);
	push(machine, opcode == DW_OP_swap ? left : combine(machine, opcode, left, right));
}

/* The opcodes from const1u to const8s come in pairs, unsigned and signed, of doubling size. */
static uint64_t take_constant(struct cursor *code, uint8_t opcode)
{
	unsigned index = opcode - (unsigned)DW_OP_const1u;
	size_t size = (size_t)1 << index / 2;

	return index % 2 ? (uint64_t)cursor_signed(code, size) : cursor_unsigned(code, size);
}

static void execute(struct machine *machine, uint8_t opcode)
{
	struct cursor *code = &machine->code;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(machine, opcode - (unsigned)DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_const8s:
		push(machine, take_constant(code, opcode));
		break;
	case DW_OP_constu:
	case DW_OP_consts:
		push(machine, cursor_leb128(code, opcode == DW_OP_consts));
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(machine, opcode - (unsigned)DW_OP_breg0);
		break;
	case DW_OP_bregx:
		push_register(machine, cursor_uleb(code));
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		dereference(machine, opcode == DW_OP_deref ? machine->registers->abi->word_size
							   : cursor_u8(code));
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(machine, peek(machine, opcode == DW_OP_over));
		break;
	case DW_OP_pick:
		push(machine, peek(machine, cursor_u8(code)));
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_neg:
	case DW_OP_not:
		push(machine, ~pop(machine) + (opcode == DW_OP_neg));
		break;
	case DW_OP_plus_uconst:
		push(machine, pop(machine) + cursor_uleb(code));
		break;
	case DW_OP_skip:
	case DW_OP_bra:
		branch(machine, opcode == DW_OP_skip || pop(machine));
		break;
	case DW_OP_nop:
		break;
	default:
		execute_binary(machine, opcode);
	}
}

bool dwarf_expression_evaluate(struct cursor code, const struct registers *registers,
			       struct stack_copy *memory, const uint64_t *initial, uint64_t *result)
{
	struct machine machine = { .whole = { code.next, code.left },
				   .code = code,
				   .registers = registers,
				   .memory = memory };

	if (initial)
		push(&machine, *initial);
	for (int steps = 0; machine.code.left && steps < STEP_LIMIT; steps++)
		execute(&machine, cursor_u8(&machine.code));
	*result = pop(&machine);
	return !machine.code.failed && !machine.code.left;
}
