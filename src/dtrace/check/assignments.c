/* Checks assignments, which also declare variables, and the keys of associative arrays. */
#include "base/text.h"
#include "dtrace/check/checker.h"

struct d_variable *d_add_variable(struct d_script *script, const char *at, const char *name,
				  struct d_type *type, bool has_keys)
{
	struct d_identifier *known = d_look_up(script, name);
	enum d_scope scope = text_starts_with(name, "self->")	? D_THREAD
			     : text_starts_with(name, "this->") ? D_CLAUSE
								: D_GLOBAL;

	if (d_is_builtin_variable(name) || (known && !(known->type && known->is_built_in)))
		d_fail(script, at, "'%s' is declared already; choose another name", name);
	if (has_keys && scope == D_CLAUSE)
		d_fail(script, at,
		       "an associative array cannot be clause-local; use self-> or a global");
	d_require_complete(script, at, type);
	if (type->size > D_TYPE_SIZE_LIMIT)
		d_fail(script, at, "this variable is larger than 16 MiB; use an associative array");
	struct d_variable *variable = D_NEW(script, struct d_variable, .type = type, .scope = scope,
					    .entries.id = (uint32_t)script->variables.count);

	d_push(script, &script->variables, variable);
	d_define(script, name, (struct d_identifier){ .variable = variable });
	return variable;
}

static struct d_node *match_key(struct d_checker *checker, struct d_node *key,
				struct d_field *field)
{
	struct d_type *type = field->type;

	if (type->kind == D_INTEGER && key->type->kind == D_INTEGER)
		return key;
	if (d_is_stack_or_symbol(type) || d_is_stack_or_symbol(key->type)) {
		if (!d_types_match(type, key->type))
			d_fail(checker->script, key->at,
			       "this key was %s where it was first used; use the same here",
			       d_type_name(checker->script, type));
		return key;
	}
	return d_convert_for(checker, key, type, "as in its first use, the key");
}

d_nodes d_check_keys(struct d_checker *checker, const struct d_node *syntax, d_fields *keys,
		     bool is_first)
{
	struct d_script *script = checker->script;
	bool is_aggregation = *syntax->left->text == '@';
	d_nodes values = { 0 };

	if (syntax->list.count > D_KEY_LIMIT)
		d_fail(script, syntax->at, "there can be at most %d keys; join some, or drop them",
		       D_KEY_LIMIT);
	if (!is_first && syntax->list.count != keys->count)
		d_fail(script, syntax->at, "'%s' has %zu key%s elsewhere; give as many here",
		       syntax->left->text, keys->count, text_plural(keys->count));
	for (size_t i = 0; i < syntax->list.count; i++) {
		struct d_node *key = is_aggregation
					     ? d_check_recorded(checker, syntax->list.items[i])
					     : d_check_value(checker, syntax->list.items[i]);

		key = d_as_recorded(checker, key);
		if (is_first)
			d_push(script, keys, { .type = key->type });
		key = match_key(checker, key, &keys->items[i]);
		keys->items[i].size = MAX(keys->items[i].size, d_field_size(key));
		d_push(script, &values, key);
	}
	return values;
}

void d_count_entry(struct d_checker *checker, struct d_entries *entries, uint64_t most)
{
	if (__builtin_add_overflow(entries->most,
				   checker->clause->runs_once ? checker->clause->probes.count
							      : most,
				   &entries->most))
		entries->most = UINT64_MAX;
}

/* Declares the variable that `syntax` names, if it is new. */
static struct d_node *declare_target(struct d_checker *checker, const struct d_node *syntax,
				     struct d_type *type)
{
	bool has_keys = syntax->kind == D_INDEX;
	const struct d_node *name = has_keys ? syntax->left : syntax;
	d_fields keys = { 0 };

	if (name->kind != D_NAME || *name->text == '@' || d_is_defined(checker, name->text))
		return NULL;
	d_nodes values = has_keys ? d_check_keys(checker, syntax, &keys, true) : (d_nodes){ 0 };
	struct d_variable *variable =
		d_add_variable(checker->script, name->at, name->text, type, has_keys);

	variable->entries.keys = keys;
	return d_stored(D_NODE(checker, D_VARIABLE, syntax->at, .type = type, .variable = variable,
			       .list = values));
}

/* The object from whose address the pointer is computed, or NULL. */
static const struct d_node *origin_of(const struct d_node *pointer)
{
	if (!pointer || pointer->type->kind != D_POINTER)
		return NULL;
	if (pointer->kind == D_ADDRESS) {
		const struct d_node *whole = d_whole_of(pointer->left);

		return whole->kind == D_DEREFERENCE ? origin_of(whole->left) : pointer->left;
	}
	if (pointer->kind == D_CONDITIONAL)
		return origin_of(pointer->right) ? origin_of(pointer->right)
						 : origin_of(pointer->third);
	if (pointer->kind == D_CAST || pointer->kind == D_BINARY)
		return origin_of(pointer->left);
	return pointer->kind == D_LET ? origin_of(pointer->right) : NULL;
}

/* A map entry may move, so its address is that of a temporary copy, as is a result's address. */
static bool is_temporary_copy(const struct d_node *object)
{
	const struct d_node *whole = d_whole_of(object);

	return whole->kind == D_VARIABLE ? d_has_entries(whole->variable) : whole->kind != D_TEXT;
}

static struct d_node *check_target(struct d_checker *checker, const struct d_node *syntax,
				   struct d_type *type_if_new)
{
	struct d_script *script = checker->script;
	struct d_node *target = declare_target(checker, syntax, type_if_new);

	if (!target)
		target = d_check_value(checker, syntax);
	const struct d_node *whole = d_whole_of(target);
	const struct d_node *origin = whole->kind == D_DEREFERENCE ? origin_of(whole->left) : NULL;

	if (origin && origin->type->kind == D_STRING)
		d_fail(script, syntax->at,
		       "a string cannot be changed in place; assign it a substr() or a strjoin()");
	if (origin && is_temporary_copy(origin))
		d_fail(script, syntax->at,
		       "this would change a copy; assign to the member or the element itself");
	if (whole->kind == D_VARIABLE)
		d_count_entry(checker, &whole->variable->entries, UINT64_MAX);
	else if (whole->kind != D_DEREFERENCE || whole->text)
		d_fail(script, syntax->at,
		       "this cannot be changed; assign to a variable of your own");
	if (target->type->kind == D_ARRAY)
		d_fail(script, syntax->at,
		       "an array cannot be assigned whole; assign its elements, or declare it as a "
		       "string");
	return target;
}

/*
 * Records which clauses set and clear a self-> variable. A clause is sure to clear it if no
 * condition but that variable itself guards the assignment.
 */
static void note_thread_variable(struct d_checker *checker, struct d_variable *variable,
				 const struct d_node *value)
{
	const struct d_node *predicate = checker->clause->predicate;

	if (!d_is_null(value))
		d_push(checker->script, &variable->setters, checker->clause);
	else if (!checker->is_conditional && (!predicate || predicate->variable == variable))
		d_push(checker->script, &variable->clearers, checker->clause);
}

static struct d_node *assign(struct d_checker *checker, const char *at, struct d_node *target,
			     struct d_node *value)
{
	bool erases = target->kind == D_VARIABLE && d_has_entries(target->variable) &&
		      d_is_struct_or_union(target->type) && d_is_null(value);

	if (target->kind == D_VARIABLE && target->variable->scope == D_THREAD &&
	    checker->clause->source)
		note_thread_variable(checker, target->variable, value);
	if (!erases)
		value = d_convert_for(checker, value, target->type, "what is assigned to");
	if (origin_of(value) && is_temporary_copy(origin_of(value)))
		d_fail(checker->script, value->at,
		       "this points into a copy that lasts for one statement; keep the value "
		       "itself in a this-> variable");
	return D_NODE(checker, D_ASSIGN, at, .type = value->type, .left = target, .right = value,
		      .room = value->room, .may_be_null = value->may_be_null);
}

/* A compound assignment. The target is evaluated once, and read before the operand. */
static struct d_node *update(struct d_checker *checker, const struct d_node *syntax, int operation,
			     struct d_node *operand)
{
	struct d_node *target = check_target(checker, syntax->left, D_LONG(checker->script));
	struct d_place *binding = d_allocate(checker->script, sizeof(*binding));
	bool is_narrow_field = target->kind == D_FIELD && target->member->bit_size &&
			       target->member->bit_size < 8 * sizeof(int);
	struct d_node *old =
		D_NODE(checker, D_BOUND, syntax->at, .binding = binding,
		       .type = is_narrow_field ? D_INT(checker->script) : target->type);

	if (!d_is_scalar(target->type))
		d_fail(checker->script, syntax->at, "this operator does not take %s; use = instead",
		       d_type_name(checker->script, target->type));
	struct d_node *node = assign(checker, syntax->at, target,
				     d_binary(checker, syntax->at, operation, old, operand));

	node->binding = binding;
	node->is_increment =
		target->type->kind == D_INTEGER && (operation == '+' || operation == '-');
	node->third = operand;
	node->operation = operation;
	return node;
}

struct d_node *d_check_increment(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_node *node = update(checker, syntax, syntax->operation == D_INCREMENT ? '+' : '-',
				     d_number(checker, syntax->at, D_INT(checker->script), 1));

	node->gives_old_value = syntax->kind == D_POSTFIX;
	return node;
}

struct d_node *d_check_assignment(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_node *value = d_check_value(checker, syntax->right);

	if (syntax->operation != '=')
		return update(checker, syntax, syntax->operation, value);
	struct d_type *type = value->type;

	if (type->kind == D_ARRAY || type->kind == D_FUNCTION)
		type = d_is_characters(type) ? checker->script->types.string
					     : d_decay(checker, value)->type;
	return assign(checker, syntax->at, check_target(checker, syntax->left, type), value);
}
