/*
 * Checks and folds C's operators.
 *
 * Every integer is carried in 64 bits, extended as its type says. C leaves the overflow of a signed
 * sum or product undefined. As in DTrace, the result keeps its true value until it is stored, cast
 * or recorded, so `elapsed > 5 * 1000000000` means what it says.
 */
#include "dtrace/arithmetic.h"
#include "dtrace/check/checker.h"

#define INT_BITS 32
#define LONG_BITS 64

static struct d_type *promoted(struct d_script *script, const struct d_node *node)
{
	unsigned bits = node->kind == D_FIELD ? node->member->bit_size : 0;

	return node->type->size < sizeof(int) || (bits && bits < INT_BITS) ? D_INT(script)
									   : node->type;
}

static struct d_type *common_type(struct d_script *script, const struct d_node *left,
				  const struct d_node *right)
{
	struct d_type *first = promoted(script, left);
	struct d_type *second = promoted(script, right);

	if (first->size != second->size)
		return first->size > second->size ? first : second;
	return first->is_signed ? second : first;
}

static _Noreturn void refuse(struct d_checker *checker, const char *at, const struct d_node *left,
			     const struct d_node *right)
{
	struct d_script *script = checker->script;
	bool has_string = left->type->kind == D_STRING || right->type->kind == D_STRING;
	const char *fix = *at == '+' && has_string ? "join strings with strjoin()"
			  : has_string
				  ? "compare a string with NULL, or with another in double quotes"
				  : "cast the operands to integers";

	if (left == right)
		d_fail(script, at, "this operator does not take %s; %s",
		       d_type_name(script, left->type), fix);
	d_fail(script, at, "this operator does not take %s and %s; %s",
	       d_type_name(script, left->type), d_type_name(script, right->type), fix);
}

/* Builds or folds a binary node, whose operands have their final types. */
static struct d_node *combine(struct d_checker *checker, const char *at, int operation,
			      struct d_type *type, struct d_node *left, struct d_node *right)
{
	if (d_divides(operation) && d_is_null(right))
		d_fail(checker->script, at, "this divides by zero; change the divisor");
	if (left->kind == D_NUMBER && right->kind == D_NUMBER)
		return d_number(checker, at, type,
				d_calculate(operation, left->type, left->value, right->value));
	return D_NODE(checker, D_BINARY, at, .operation = operation, .type = type, .left = left,
		      .right = right);
}

struct d_node *d_as_truth(struct d_checker *checker, struct d_node *node)
{
	if (!node->may_be_null || (node->kind == D_VARIABLE && node->variable->scope == D_GLOBAL &&
				   !d_has_entries(node->variable)))
		return node;
	return d_binary(checker, node->at, D_UNEQUAL, node,
			d_number(checker, node->at, D_INT(checker->script), 0));
}

static struct d_node *truth_of(struct d_checker *checker, const char *at, int comparison,
			       struct d_node *node)
{
	if (!d_is_scalar(node->type))
		refuse(checker, at, node, node);
	return combine(checker, at, comparison, D_INT(checker->script), node,
		       d_number(checker, at, node->type, 0));
}

static struct d_node *address_of(struct d_checker *checker, const char *at, struct d_node *node)
{
	if (node->kind == D_VARIABLE && node->type->kind != D_ARRAY)
		d_fail(checker->script, at, "a variable of D has no address; use an array of one");
	if (node->kind == D_FIELD && node->member->bit_size)
		d_fail(checker->script, at,
		       "a bit-field has no address; take that of its structure");
	if (node->kind != D_FIELD && node->kind != D_ELEMENT && node->kind != D_DEREFERENCE &&
	    node->kind != D_VARIABLE)
		d_fail(checker->script, at,
		       "this value has no address; take that of something in memory");
	return D_NODE(checker, D_ADDRESS, at, .type = d_pointer_to(checker->script, node->type),
		      .left = node);
}

struct d_node *d_unary(struct d_checker *checker, const char *at, int operation,
		       struct d_node *operand)
{
	if (operation == '&')
		return address_of(checker, at, operand);
	if (operation == '*')
		return d_dereference(checker, at, operand);
	if (operation == '!')
		return truth_of(checker, at, D_EQUAL, d_as_truth(checker, operand));
	if (operand->type->kind != D_INTEGER)
		refuse(checker, at, operand, operand);
	struct d_type *type = promoted(checker->script, operand);

	operand = d_coerce(checker, operand, type);
	if (operation == '~')
		return combine(checker, at, '^', type, operand,
			       d_number(checker, at, type, d_narrow(type, UINT64_MAX)));
	return combine(checker, at, operation, type, d_number(checker, at, type, 0), operand);
}

static struct d_node *logical(struct d_checker *checker, const char *at, int operation,
			      struct d_node *left, struct d_node *right)
{
	if (!d_is_scalar(left->type) || !d_is_scalar(right->type))
		refuse(checker, at, left, right);
	if (operation == D_XOR)
		return d_binary(checker, at, D_UNEQUAL, truth_of(checker, at, D_EQUAL, left),
				truth_of(checker, at, D_EQUAL, right));
	return combine(checker, at, operation, D_INT(checker->script), left, right);
}

static struct d_node *compare(struct d_checker *checker, const char *at, int operation,
			      struct d_node *left, struct d_node *right)
{
	struct d_script *script = checker->script;
	struct d_node *first = d_decay(checker, left);
	struct d_node *second = d_decay(checker, right);

	if (left->type->kind == D_STRING || right->type->kind == D_STRING) {
		first = d_try_string(checker, left);
		second = d_try_string(checker, right);
		if (!first || !second)
			refuse(checker, at, left, right);
	} else if (!d_is_scalar(first->type) || !d_is_scalar(second->type) ||
		   (first->type->kind != second->type->kind && !d_is_null(left) &&
		    !d_is_null(right))) {
		refuse(checker, at, left, right);
	} else {
		first = d_coerce(checker, first, D_ULONG(script));
		second = d_coerce(checker, second, D_ULONG(script));
	}
	return combine(checker, at, operation, D_INT(script), first, second);
}

static struct d_node *step_size(struct d_checker *checker, const char *at, struct d_node *pointer)
{
	d_require_complete(checker->script, at, pointer->type->target);
	return d_number(checker, at, D_LONG(checker->script), MAX(pointer->type->target->size, 1));
}

static struct d_node *move_pointer(struct d_checker *checker, const char *at, int operation,
				   struct d_node *left, struct d_node *right)
{
	struct d_type *wide = D_LONG(checker->script);
	bool is_swapped = operation == '+' && left->type->kind == D_INTEGER;
	struct d_node *start = is_swapped ? right : left;
	struct d_node *pointer = d_decay(checker, start);
	struct d_node *other = d_decay(checker, is_swapped ? left : right);
	bool is_distance = operation == '-' && d_types_match(pointer->type, other->type);

	if (pointer->type->kind != D_POINTER || (other->type->kind != D_INTEGER && !is_distance))
		refuse(checker, at, left, right);
	struct d_node *size = step_size(checker, at, pointer);

	other = d_coerce(checker, other, wide);
	if (is_distance)
		return combine(checker, at, '/', wide,
			       combine(checker, at, '-', wide, pointer, other), size);
	pointer = combine(checker, at, operation, pointer->type, pointer,
			  combine(checker, at, '*', wide, other, size));
	return start->type->kind == D_STRING ? d_try_string(checker, pointer) : pointer;
}

/* `1 << 40` is a long. */
static struct d_node *shift(struct d_checker *checker, const char *at, int operation,
			    struct d_node *left, struct d_node *right)
{
	struct d_type *type = promoted(checker->script, left);

	if (right->kind == D_NUMBER && right->value >= INT_BITS && right->value < LONG_BITS)
		type = d_integer_type(checker->script, sizeof(long), type->is_signed);
	return combine(checker, at, operation, type, d_coerce(checker, left, type), right);
}

struct d_node *d_binary(struct d_checker *checker, const char *at, int operation,
			struct d_node *left, struct d_node *right)
{
	struct d_script *script = checker->script;

	if (operation == ',')
		return D_NODE(checker, D_LET, at, .type = right->type, .left = left, .right = right,
			      .room = right->room, .may_be_null = right->may_be_null);
	if (operation == D_AND || operation == D_OR || operation == D_XOR)
		return logical(checker, at, operation, d_as_truth(checker, left),
			       d_as_truth(checker, right));
	if (left->type->kind != D_INTEGER || right->type->kind != D_INTEGER) {
		if (d_compares(operation))
			return compare(checker, at, operation, left, right);
		if (operation != '+' && operation != '-')
			refuse(checker, at, left, right);
		return move_pointer(checker, at, operation, left, right);
	}
	if (operation == D_SHIFT_LEFT || operation == D_SHIFT_RIGHT)
		return shift(checker, at, operation, left, right);
	struct d_type *type = common_type(script, left, right);

	return combine(checker, at, operation, d_compares(operation) ? D_INT(script) : type,
		       d_coerce(checker, left, type), d_coerce(checker, right, type));
}

struct d_node *d_choice(struct d_checker *checker, const char *at, struct d_node *condition,
			struct d_node *first, struct d_node *second)
{
	struct d_type *type =
		d_is_null(first) || second->type->kind == D_STRING ? second->type : first->type;

	if (first->type->kind == D_INTEGER && second->type->kind == D_INTEGER) {
		type = common_type(checker->script, first, second);
		first = d_coerce(checker, first, type);
		second = d_coerce(checker, second, type);
	} else {
		if (type->kind == D_ARRAY)
			type = d_is_characters(type) ? checker->script->types.string
						     : d_pointer_to(checker->script, type->target);
		first = d_convert_for(checker, first, type, "the other choice");
		second = d_convert_for(checker, second, type, "the other choice");
	}
	struct d_node *chosen = condition->value ? first : second;

	if (condition->kind == D_NUMBER && chosen->kind == D_NUMBER)
		return chosen;
	return D_NODE(checker, D_CONDITIONAL, at, .type = type, .left = condition, .right = first,
		      .third = second, .room = MAX(first->room, second->room),
		      .may_be_null = first->may_be_null || second->may_be_null);
}
