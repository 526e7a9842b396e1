/* Generates code for expressions whose value fits a register, and for conditional branches. */
#include "dtrace/arithmetic.h"
#include "dtrace/generate/generator.h"

#define SIGN_BIT 63
#define LARGEST_INLINE_COMPARISON 64

static bool is_small_constant(const struct d_node *node)
{
	return node->kind == D_NUMBER && (int64_t)node->value == (int32_t)node->value;
}

/* Evaluates the operands into R0 and R1. */
static void emit_operands(struct d_emitter *emitter, const struct d_node *node)
{
	d_emit_scalar(emitter, node->left);
	if (node->right->kind == D_NUMBER) {
		d_set(emitter, R1, node->right->value);
		return;
	}
	struct d_place left = d_save(emitter, R0);

	d_emit_scalar(emitter, node->right);
	d_move(emitter, R1, R0);
	d_load(emitter, R0, left);
}

/* Negates `target` if `sign` is all ones. */
static void apply_sign(struct d_emitter *emitter, int target, int sign)
{
	d_alu_registers(emitter, BPF_XOR, target, sign);
	d_alu_registers(emitter, BPF_SUB, target, sign);
}

static void take_sign(struct d_emitter *emitter, int sign, int number)
{
	d_move(emitter, sign, number);
	d_alu(emitter, BPF_ARSH, sign, SIGN_BIT);
	apply_sign(emitter, number, sign);
}

/* BPF in Linux 6.1 has only unsigned division. */
static void emit_division(struct d_emitter *emitter, const struct d_node *node)
{
	bool is_signed = node->type->is_signed;

	if (node->right->kind != D_NUMBER)
		d_fault_unless(emitter, BPF_JNE, R1, 0,
			       (struct d_fault_site){ node->at, .fault = D_FAULT_DIVISION },
			       D_NO_PLACE);
	if (is_signed) {
		take_sign(emitter, R2, R0);
		take_sign(emitter, R3, R1);
	}
	d_alu_registers(emitter, node->operation == '/' ? BPF_DIV : BPF_MOD, R0, R1);
	if (is_signed && node->operation == '/')
		d_alu_registers(emitter, BPF_XOR, R2, R3);
	if (is_signed)
		apply_sign(emitter, R0, R2);
}

static int instruction_for(const struct d_node *node)
{
	switch (node->operation) {
	case '+':
		return BPF_ADD;
	case '-':
		return BPF_SUB;
	case '*':
		return BPF_MUL;
	case '&':
		return BPF_AND;
	case '|':
		return BPF_OR;
	case '^':
		return BPF_XOR;
	case D_SHIFT_LEFT:
		return BPF_LSH;
	default:
		return node->type->is_signed ? BPF_ARSH : BPF_RSH;
	}
}

static void emit_arithmetic(struct d_emitter *emitter, const struct d_node *node)
{
	emit_operands(emitter, node);
	if (node->operation == D_SHIFT_LEFT || node->operation == D_SHIFT_RIGHT)
		d_alu(emitter, BPF_AND, R1, SIGN_BIT);
	if (d_divides(node->operation))
		emit_division(emitter, node);
	else
		d_alu_registers(emitter, instruction_for(node), R0, R1);
	if (d_wraps(node->operation, node->type))
		d_emit_narrowing(emitter, node->type);
}

/* Leaves in R0 a number that compares with 0 as the left string does with the right. */
static void emit_string_order(struct d_emitter *emitter, const struct d_node *node)
{
	struct d_place left = d_emit_object(emitter, node->left);
	struct d_place right = d_emit_object(emitter, node->right);
	uint32_t size = MIN(left.size, right.size);

	if ((node->operation != D_EQUAL && node->operation != D_UNEQUAL) ||
	    size > LARGEST_INLINE_COMPARISON) {
		d_emit_memory_offset(emitter, left);
		d_store(emitter, d_call_argument(0), R0);
		d_emit_memory_offset(emitter, right);
		d_store(emitter, d_call_argument(1), R0);
		d_call_function(emitter, "d_compare");
		return;
	}
	/* The shorter place holds a terminator, and zeroes follow it in both. */
	d_set(emitter, R0, 0);
	for (uint32_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
		d_load(emitter, R1, d_word(left, offset));
		d_load(emitter, R2, d_word(right, offset));
		d_alu_registers(emitter, BPF_XOR, R1, R2);
		d_alu_registers(emitter, BPF_OR, R0, R1);
	}
}

static int jump_for(int operation, bool is_signed, bool when)
{
	static const struct {
		int operation, opposite, without_sign, with_sign;
	} jumps[] = {
		{ '<', D_AT_LEAST, BPF_JLT, BPF_JSLT },	  { '>', D_AT_MOST, BPF_JGT, BPF_JSGT },
		{ D_AT_MOST, '>', BPF_JLE, BPF_JSLE },	  { D_AT_LEAST, '<', BPF_JGE, BPF_JSGE },
		{ D_EQUAL, D_UNEQUAL, BPF_JEQ, BPF_JEQ }, { D_UNEQUAL, D_EQUAL, BPF_JNE, BPF_JNE },
	};
	size_t i = 0;

	while (i + 1 < COUNT_OF(jumps) &&
	       operation != (when ? jumps[i].operation : jumps[i].opposite))
		i++;
	return is_signed ? jumps[i].with_sign : jumps[i].without_sign;
}

static void emit_comparison(struct d_emitter *emitter, const struct d_node *node, bool when,
			    d_label label)
{
	bool has_strings = node->left->type->kind == D_STRING;
	int jump = jump_for(node->operation, has_strings || node->left->type->is_signed, when);

	if (has_strings) {
		emit_string_order(emitter, node);
		d_jump_if(emitter, jump, R0, 0, label);
	} else if (is_small_constant(node->right)) {
		d_emit_scalar(emitter, node->left);
		d_jump_if(emitter, jump, R0, (int32_t)node->right->value, label);
	} else {
		emit_operands(emitter, node);
		d_jump_if_registers(emitter, jump, R0, R1, label);
	}
}

static bool is_logical(const struct d_node *node)
{
	return node->kind == D_BINARY && (node->operation == D_AND || node->operation == D_OR);
}

void d_emit_branch(struct d_emitter *emitter, const struct d_node *node, bool when, d_label label)
{
	if (is_logical(node)) {
		bool decisive = node->operation == D_OR;
		d_label past = d_new_label(emitter);

		d_emit_branch(emitter, node->left, decisive, decisive == when ? label : past);
		d_emit_branch(emitter, node->right, when, label);
		d_put_label(emitter, past);
	} else if (node->kind == D_BINARY && d_compares(node->operation)) {
		emit_comparison(emitter, node, when, label);
	} else {
		d_emit_scalar(emitter, node);
		d_jump_if(emitter, when ? BPF_JNE : BPF_JEQ, R0, 0, label);
	}
}

/*
 * The value goes through memory. The verifier would otherwise follow each arm's constant through
 * all the code that uses it, and a few dozen such values would multiply beyond its limit.
 */
static void emit_choice(struct d_emitter *emitter, const struct d_node *condition,
			const struct d_node *first, const struct d_node *second)
{
	struct d_place result = d_temporary(emitter, sizeof(uint64_t));
	d_label otherwise = d_new_label(emitter);
	d_label end = d_new_label(emitter);

	d_emit_branch(emitter, condition, false, otherwise);
	d_emit_into(emitter, result, first);
	d_jump(emitter, end);
	d_put_label(emitter, otherwise);
	d_emit_into(emitter, result, second);
	d_put_label(emitter, end);
	d_load(emitter, R0, result);
}

static void emit_binary(struct d_emitter *emitter, const struct d_node *node)
{
	if (is_logical(node) || d_compares(node->operation))
		emit_choice(emitter, node,
			    &(struct d_node){ D_NUMBER, .type = node->type, .value = 1 },
			    &(struct d_node){ D_NUMBER, .type = node->type });
	else
		emit_arithmetic(emitter, node);
}

void d_emit_scalar(struct d_emitter *emitter, const struct d_node *node)
{
	switch (node->kind) {
	case D_NUMBER:
		d_set(emitter, R0, node->value);
		break;
	case D_BINARY:
		emit_binary(emitter, node);
		break;
	case D_CAST:
		d_emit_scalar(emitter, node->left);
		d_emit_narrowing(emitter, node->type);
		break;
	case D_CONDITIONAL:
		emit_choice(emitter, node->left, node->right, node->third);
		break;
	case D_LET:
		d_emit_binding(emitter, node);
		d_emit_scalar(emitter, node->right);
		break;
	case D_BOUND:
	case D_ASSIGN:
		d_load(emitter, R0, d_emit_object(emitter, node));
		break;
	case D_ADDRESS:
		d_emit_address(emitter, node->left);
		break;
	case D_BUILTIN:
	case D_SUBROUTINE:
		d_emit_builtin(emitter, node);
		d_emit_narrowing(emitter, node->type);
		break;
	default:
		d_emit_load(emitter, node);
	}
}
