/* Checks an expression by its kind of node, and itself checks members, indexing and sizeof. */
#include <inttypes.h>

#include "dtrace/check/checker.h"
#include "dtrace/kernel_types.h"

#define DEPTH_LIMIT 1000
/* Inlines that use one another can double a tree at each step. */
#define WORK_LIMIT 200000

static struct d_node *check_member(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_script *script = checker->script;
	const char *at = d_position(checker, syntax);
	struct d_node *left = d_check_value(checker, syntax->left);
	bool is_arrow = syntax->operation == D_ARROW;

	if (is_arrow && left->type->kind == D_ARRAY)
		left = d_decay(checker, left);
	bool is_pointer = left->type->kind == D_POINTER;
	struct d_type *type = is_pointer ? left->type->target : left->type;

	if (!d_is_struct_or_union(type) && type->kind != D_TRANSLATED)
		d_fail(script, at, "%s has no members; cast it to a pointer to a structure first",
		       d_type_name(script, left->type));
	if (is_pointer != is_arrow)
		d_fail(script, at, "this is a member of %s; write '%s' before it",
		       d_type_name(script, left->type), is_pointer ? "->" : ".");
	const struct d_member *member = d_find_member(script, at, type, syntax->text);

	if (member->definition) {
		struct d_node *input = d_convert(
			checker, left, member->definition->parameters->members.items[0].type);

		return d_expand(checker, at, member->definition, (d_nodes){ &input, 1, 1 });
	}
	return d_stored(D_NODE(checker, D_FIELD, at, .type = member->type, .member = member,
			       .left = is_arrow ? d_dereference(checker, at, left) : left));
}

static struct d_node *check_index(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_script *script = checker->script;
	const char *at = d_position(checker, syntax);
	struct d_node *node = syntax->left->kind == D_NAME ? d_check_keyed(checker, syntax) : NULL;

	if (node)
		return node;
	struct d_node *left = d_check_value(checker, syntax->left);
	struct d_type *type = left->type;

	if (type->kind != D_ARRAY && type->kind != D_POINTER && type->kind != D_STRING)
		d_fail(script, at, "%s cannot be indexed; use an array, a pointer or a string",
		       d_type_name(script, type));
	if (syntax->list.count > 1)
		d_fail(script, syntax->list.items[1]->at,
		       "only an associative array takes several keys; give one index");
	struct d_node *index =
		d_coerce(checker, d_check_integer(checker, syntax->list.items[0]), D_LONG(script));

	/* The kernel ends structures with one-element arrays that are really longer. */
	if (type->kind != D_ARRAY ||
	    (type->count == 1 && d_whole_of(left)->kind == D_DEREFERENCE) || !type->count)
		return d_dereference(checker, at,
				     d_binary(checker, at, '+', d_decay(checker, left), index));
	if (index->kind == D_NUMBER && index->value >= type->count)
		d_fail(script, index->at,
		       "index %" PRId64 " is outside the array; use 0 to %" PRIu64,
		       (int64_t)index->value, type->count - 1);
	return d_stored(
		D_NODE(checker, D_ELEMENT, at, .type = type->target, .left = left, .right = index));
}

static struct d_node *check_sizeof(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_script *script = checker->script;
	const char *at = d_position(checker, syntax);
	struct d_type *type = syntax->type;

	if (!type && syntax->left->kind == D_NAME && !d_is_defined(checker, syntax->left->text))
		type = d_find_typedef(script, syntax->left->text);
	if (!type) {
		struct d_node *operand = d_check_value(checker, syntax->left);

		if (operand->kind == D_FIELD && operand->member->bit_size)
			d_fail(script, at,
			       "a bit-field has no size in bytes; take that of its structure");
		type = operand->type;
	}
	d_require_complete(script, at, type);
	return d_number(checker, at, D_ULONG(script),
			type->kind == D_STRING ? script->options.string_size : type->size);
}

static struct d_node *check_offsetof(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_script *script = checker->script;
	const char *at = d_position(checker, syntax);

	if (!d_is_struct_or_union(syntax->type))
		d_fail(script, at, "%s has no members; give a structure or a union",
		       d_type_name(script, syntax->type));
	const struct d_member *member = d_find_member(script, at, syntax->type, syntax->text);

	if (member->bit_size)
		d_fail(script, at, "a bit-field has no offset in bytes; take that of a neighbour");
	return d_number(checker, at, D_ULONG(script), member->bit_offset / 8);
}

static struct d_node *check_conditional(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_node *condition = d_check_condition(checker, syntax->left);

	if (checker->expansion.use && condition->kind == D_NUMBER)
		return d_check_value(checker, condition->value ? syntax->right : syntax->third);
	struct d_node *first = d_check_value(checker, syntax->right);

	return d_choice(checker, d_position(checker, syntax), condition, first,
			d_check_value(checker, syntax->third));
}

static struct d_node *check_binary(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_node *left = d_check_value(checker, syntax->left);

	return d_binary(checker, d_position(checker, syntax), syntax->operation, left,
			d_check_value(checker, syntax->right));
}

static struct d_node *check_by_kind(struct d_checker *checker, const struct d_node *syntax)
{
	const char *at = d_position(checker, syntax);

	if (syntax->operation == D_INCREMENT || syntax->operation == D_DECREMENT)
		return d_check_increment(checker, syntax);
	switch (syntax->kind) {
	case D_NUMBER:
		return d_number(checker, at, syntax->type, syntax->value);
	case D_TEXT:
		return d_text(checker, at, syntax->text);
	case D_NAME:
		return d_check_name(checker, syntax);
	case D_CALL:
		return d_check_call(checker, syntax);
	case D_INDEX:
		return check_index(checker, syntax);
	case D_MEMBER:
		return syntax->left->kind == D_NAME && !strcmp(syntax->left->text, "args")
			       ? d_check_typed_argument(checker, syntax)
			       : check_member(checker, syntax);
	case D_UNARY:
		return d_unary(checker, at, syntax->operation,
			       (syntax->operation == '&' ? d_check_expression
							 : d_check_value)(checker, syntax->left));
	case D_BINARY:
		return check_binary(checker, syntax);
	case D_ASSIGN:
		return d_check_assignment(checker, syntax);
	case D_CONDITIONAL:
		return check_conditional(checker, syntax);
	case D_CAST:
		return d_cast(checker, at, d_check_value(checker, syntax->left), syntax->type);
	case D_SIZEOF:
		return check_sizeof(checker, syntax);
	default:
		return check_offsetof(checker, syntax);
	}
}

struct d_node *d_check_expression(struct d_checker *checker, const struct d_node *syntax)
{
	if (++checker->depth > DEPTH_LIMIT || ++checker->work > WORK_LIMIT)
		d_fail(checker->script, d_position(checker, syntax),
		       "this is too much for one clause; split it, and keep parts in this-> "
		       "variables");
	struct d_node *node = check_by_kind(checker, syntax);

	checker->depth--;
	return node;
}

struct d_node *d_check_recorded(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_node *node = d_check_expression(checker, syntax);

	if (node->type->kind == D_VOID)
		d_fail(checker->script, node->at,
		       "this has no value; make it a statement of its own");
	if (node->type->is_opaque)
		d_fail(checker->script, node->at,
		       "the kernel does not say what type this variable has; declare it, as in "
		       "extern int %s, or cast its address",
		       node->text ? node->text : "NAME");
	return node;
}

struct d_node *d_check_value(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_node *node = d_check_recorded(checker, syntax);

	if (d_is_stack_or_symbol(node->type))
		d_fail(checker->script, node->at,
		       "%s gets its names only when it is printed; make it a statement, an "
		       "argument of "
		       "printf, or an aggregation's key",
		       node->type->name);
	return node;
}

struct d_node *d_check_integer(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_node *node = d_as_truth(checker, d_check_value(checker, syntax));

	if (node->type->kind != D_INTEGER)
		d_fail(checker->script, node->at, "this is %s; give an integer",
		       d_type_name(checker->script, node->type));
	return node;
}

struct d_node *d_check_condition(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_node *node = d_as_truth(checker, d_check_value(checker, syntax));

	if (!d_is_scalar(node->type))
		d_fail(checker->script, node->at, "%s cannot be true or false; compare it%s",
		       d_type_name(checker->script, node->type),
		       node->type->kind == D_STRING ? " with NULL or \"\"" : " with something");
	return node;
}

int64_t d_check_bounded(struct d_checker *checker, const struct d_node *syntax, const char *what,
			int64_t least, int64_t most)
{
	struct d_node *node = d_check_value(checker, syntax);
	int64_t value = (int64_t)node->value;

	if (node->kind != D_NUMBER || node->type->kind != D_INTEGER || value < least ||
	    value > most)
		d_fail(checker->script, node->at,
		       "%s is %s; give an integer constant from %" PRId64 " to %" PRId64, what,
		       node->kind == D_NUMBER ? "out of range" : "not an integer constant", least,
		       most);
	return value;
}
