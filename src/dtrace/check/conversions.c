/* Builds the typed nodes for constants, casts, implicit conversions and dereferences. */
#include "dtrace/check/checker.h"

struct d_node *d_number(struct d_checker *checker, const char *at, struct d_type *type,
			uint64_t value)
{
	return D_NODE(checker, D_NUMBER, at, .type = type, .value = value);
}

struct d_node *d_text(struct d_checker *checker, const char *at, const char *text)
{
	struct d_script *script = checker->script;
	size_t length = strnlen(text, script->options.string_size);
	string_id id = strings_intern_sized(&script->literals, text, length);

	return D_NODE(checker, D_TEXT, at, .type = script->types.string, .value = id,
		      .text = strings_get(&script->literals, id),
		      .room = d_whole_words(length + 1));
}

struct d_node *d_stored(struct d_node *node)
{
	if (node->type->kind == D_STRING) {
		node->room = (uint32_t)node->type->size;
		node->may_be_null = true;
	}
	return node;
}

struct d_node *d_convert(struct d_checker *checker, struct d_node *node, struct d_type *type)
{
	if (node->kind == D_NUMBER)
		return d_number(checker, node->at, type, d_narrow(type, node->value));
	return D_NODE(checker, D_CAST, node->at, .type = type, .left = node);
}

struct d_node *d_coerce(struct d_checker *checker, struct d_node *node, struct d_type *type)
{
	return node->type == type ? node : d_convert(checker, node, type);
}

struct d_node *d_decay(struct d_checker *checker, struct d_node *node)
{
	struct d_script *script = checker->script;

	if (node->type->kind != D_ARRAY && node->type->kind != D_STRING &&
	    node->type->kind != D_FUNCTION)
		return node;
	struct d_type *target = node->type->kind == D_STRING  ? d_integer_type(script, 1, true)
				: node->type->kind == D_ARRAY ? node->type->target
							      : node->type;

	return D_NODE(checker, D_ADDRESS, node->at, .type = d_pointer_to(script, target),
		      .left = node);
}

struct d_node *d_dereference(struct d_checker *checker, const char *at, struct d_node *pointer)
{
	struct d_script *script = checker->script;

	pointer = d_decay(checker, pointer);
	if (pointer->type->kind != D_POINTER)
		d_fail(script, at, "%s is not a pointer; cast it to one first",
		       d_type_name(script, pointer->type));
	struct d_type *target = pointer->type->target;

	if (target->kind == D_TRANSLATED)
		return d_convert(checker, pointer, target);
	if (target->kind != D_ARRAY && target->kind != D_FUNCTION)
		d_require_complete(script, at, target);
	return d_stored(D_NODE(checker, D_DEREFERENCE, at, .type = target, .left = pointer));
}

/* A char array need not hold a terminator, so no more than its size is read. */
static struct d_node *string_at(struct d_checker *checker, struct d_node *node)
{
	struct d_script *script = checker->script;
	uint64_t length = script->options.string_size;

	if (node->type->kind == D_ARRAY && node->type->size > 1)
		length = MIN(length, node->type->size);
	return D_NODE(checker, D_STRINGOF, node->at, .type = script->types.string,
		      .left = d_decay(checker, node), .value = length,
		      .room = d_whole_words(length + 1));
}

struct d_node *d_try_string(struct d_checker *checker, struct d_node *node)
{
	if (node->type->kind == D_STRING)
		return node;
	if (d_is_null(node))
		return D_NODE(checker, D_TEXT, node->at, .type = checker->script->types.string,
			      .room = sizeof(uint64_t), .may_be_null = true);
	return d_is_characters(node->type) ? string_at(checker, node) : NULL;
}

struct d_node *d_cast(struct d_checker *checker, const char *at, struct d_node *node,
		      struct d_type *type)
{
	struct d_script *script = checker->script;

	if (type->kind == D_VOID)
		return D_NODE(checker, D_CAST, at, .type = type, .left = node);
	if (type->kind != D_INTEGER && type->kind != D_POINTER && d_types_match(type, node->type))
		return node;
	struct d_node *scalar = d_decay(checker, node);

	if (d_is_scalar(scalar->type) && type->kind == D_STRING)
		return string_at(checker, node);
	if (d_is_scalar(scalar->type) &&
	    (d_is_scalar(type) || (type->kind == D_TRANSLATED && checker->expansion.use)))
		return d_convert(checker, scalar, type);
	d_fail(script, at, "%s cannot be cast to %s; cast a pointer to it instead",
	       d_type_name(script, node->type), d_type_name(script, type));
}

static bool pointers_agree(const struct d_type *left, const struct d_type *right)
{
	return left->kind == D_POINTER && right->kind == D_POINTER &&
	       (left->target->kind == D_VOID || right->target->kind == D_VOID ||
		d_types_match(left, right));
}

struct d_node *d_convert_for(struct d_checker *checker, struct d_node *node, struct d_type *type,
			     const char *what)
{
	struct d_script *script = checker->script;
	struct d_node *string = type->kind == D_STRING ? d_try_string(checker, node) : NULL;
	struct d_node *scalar = d_decay(checker, node);

	if (string)
		return string;
	if ((type->kind == D_INTEGER && node->type->kind == D_INTEGER) ||
	    pointers_agree(type, scalar->type) || (d_fits_register(type) && d_is_null(node)))
		return d_convert(checker, scalar, type);
	if (d_types_match(type, node->type))
		return node;
	d_fail(script, node->at, "%s must be %s, but this is %s; %s", what,
	       d_type_name(script, type), d_type_name(script, node->type),
	       type->kind == D_STRING && d_is_scalar(node->type)
		       ? "use copyinstr() for a process's string, stringof() for the kernel's, or "
			 "lltostr()"
	       : d_is_scalar(type) && d_is_scalar(node->type) ? "add a cast"
							      : "give a value of that type");
}

struct d_node *d_as_recorded(struct d_checker *checker, struct d_node *node)
{
	struct d_type *type = node->type;

	if (type->kind == D_TRANSLATED)
		d_fail(checker->script, node->at,
		       "%s cannot be recorded whole; take one of its members", type->name);
	if (type->kind == D_INTEGER)
		return d_convert(checker, node, type);
	if (type->kind == D_ARRAY && type->target->is_character)
		return string_at(checker, node);
	return type->is_complete || d_is_struct_or_union(type) ? node : d_decay(checker, node);
}
