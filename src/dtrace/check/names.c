/* Resolves the identifiers in an expression, and expands inlines. */
#include "base/text.h"
#include "dtrace/check/checker.h"
#include "dtrace/kernel_types.h"

/* The prelude's functions are defined as "name()", so that a variable may have the same name. */
static struct d_identifier *prelude_function(struct d_script *script, const char *name)
{
	return d_look_up(script, d_format_text(script, "%s()", name));
}

bool d_is_reserved(struct d_script *script, const char *name)
{
	return d_is_builtin_variable(name) || d_is_function(name) || d_is_action(name) ||
	       d_is_aggregator(name) || prelude_function(script, name);
}

static struct d_node *parameter(const struct d_checker *checker, const char *name)
{
	vector_each(bound, &checker->expansion.parameters) {
		if (!strcmp(bound->name, name))
			return bound->value;
	}
	return NULL;
}

bool d_is_defined(struct d_checker *checker, const char *name)
{
	struct d_identifier *identifier = d_look_up(checker->script, name);
	int64_t value;

	return (identifier && !identifier->type) || parameter(checker, name) || strchr(name, '`') ||
	       d_is_builtin_variable(name) || d_builtin_constant(name, &value);
}

void d_fail_undefined(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_script *script = checker->script;
	const char *at = d_position(checker, syntax);
	const char *name = syntax->text;
	const char *bare = strchr(name, '>') ? strchr(name, '>') + 1 : name;
	struct d_guess guess = { .wrong = name };

	if (*syntax->at == '$')
		d_fail(script, at,
		       "the argument '%s' is no variable; write $%.*s to take it as a string", name,
		       1 + (int)strspn(syntax->at + 1, "0123456789"), syntax->at);
	for (string_id id = 1; id < script->identifiers.count; id++) {
		const char *known = strings_get(&script->names, id);

		if (!script->identifiers.items[id] || script->identifiers.items[id]->type ||
		    text_starts_with(known, "__"))
			continue;
		/* Perhaps only the name's scope is wrong. */
		if (!strcmp(strchr(known, '>') ? strchr(known, '>') + 1 : known, bare))
			d_fail(script, at, "'%s' is not defined; did you mean '%s'?", name, known);
		if ((bare == name) == !strchr(known, '>') && !strchr(known, '('))
			d_guess_offer(&guess, known);
	}
	d_offer_builtin_variables(&guess);
	if (guess.best)
		d_fail(script, at, "'%s' is not defined; did you mean '%s'?", name, guess.best);
	d_fail(script, at, "'%s' is not defined; %s", name,
	       *name == '@' ? "assign it an aggregating function, such as count(), before this"
			    : "assign it before this, or declare it outside the clauses");
}

/* Each argument is evaluated once, before the body. */
struct d_node *d_expand(struct d_checker *checker, const char *at, struct d_inline *definition,
			d_nodes arguments)
{
	struct d_script *script = checker->script;
	struct d_expansion outer = checker->expansion;
	struct d_expansion inner = { .use = definition->is_built_in ? at : NULL };
	size_t wanted = definition->parameters ? definition->parameters->members.count : 0;
	d_nodes lets = { 0 };

	if (definition->is_expanding)
		d_fail(script, at, "this inline uses itself; write it without recursion");
	if (arguments.count != wanted)
		d_fail(script, at, "this takes %zu argument%s, and has %zu; give just those",
		       wanted, text_plural(wanted), arguments.count);
	for (size_t i = 0; i < wanted; i++) {
		const struct d_member *formal = &definition->parameters->members.items[i];
		struct d_node *value = d_convert_for(checker, arguments.items[i], formal->type,
						     d_format_text(script, "argument %zu", i + 1));

		if (value->kind != D_NUMBER && value->kind != D_TEXT) {
			struct d_place *binding = d_allocate(script, sizeof(*binding));

			d_push(script, &lets,
			       D_NODE(checker, D_LET, at, .left = value, .binding = binding));
			value = D_NODE(checker, D_BOUND, at, .type = value->type,
				       .binding = binding, .room = value->room,
				       .may_be_null = value->may_be_null);
		}
		d_push(script, &inner.parameters, { formal->name, value });
	}
	checker->expansion = inner;
	definition->is_expanding = true;
	struct d_node *node = d_convert_for(checker, d_check_value(checker, definition->body),
					    definition->type, "the inline");

	definition->is_expanding = false;
	checker->expansion = outer;
	while (lets.count) {
		struct d_node *let = lets.items[--lets.count];

		let->right = node;
		let->type = node->type;
		let->room = node->room;
		let->may_be_null = node->may_be_null;
		node = let;
	}
	return node;
}

static struct d_node *kernel_symbol(struct d_checker *checker, const char *at, const char *name)
{
	struct d_script *script = checker->script;
	const char *symbol = strrchr(name, '`');
	const char *module = arena_copy_text(&script->arena, name, strcspn(name, "`"));
	uint64_t address = d_kernel_symbol_address(script, at, module, symbol + 1);
	struct d_identifier *declared = d_look_up(script, symbol);
	struct d_type *type = declared ? declared->type : d_kernel_function(script, symbol + 1);

	/* BTF has no types for variables. */
	if (!type)
		type = D_NEW(script, struct d_type, .kind = D_STRUCT,
			     .name = d_format_text(script, "the type of %s", symbol),
			     .alignment = 1, .is_complete = true, .is_opaque = true);
	return D_NODE(checker, D_DEREFERENCE, at, .type = type, .text = symbol + 1,
		      .left = d_number(checker, at, d_pointer_to(script, type), address));
}

static struct d_node *variable_node(struct d_checker *checker, const char *at,
				    struct d_variable *variable)
{
	return d_stored(
		D_NODE(checker, D_VARIABLE, at, .type = variable->type, .variable = variable));
}

struct d_node *d_check_name(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_script *script = checker->script;
	const char *at = d_position(checker, syntax);
	const char *name = syntax->text;
	struct d_identifier *identifier = d_look_up(script, name);
	struct d_node *node = parameter(checker, name);
	int64_t value;

	if (node || (node = d_builtin_variable(checker, at, name)))
		return node;
	if (strchr(name, '`'))
		return kernel_symbol(checker, at, name);
	if (identifier && identifier->aggregation)
		d_fail(script, at, "an aggregation has no value to read; show it with printa(%s)",
		       name);
	if (identifier && identifier->constant)
		return d_number(checker, at, D_INT(script), identifier->constant->value);
	if (TEXT_IS_ANY(name, "args", "uregs", "fds") ||
	    (identifier && identifier->variable && identifier->variable->entries.keys.count))
		d_fail(script, at, "'%s' is an associative array; write %s[...]", name, name);
	if (identifier && identifier->definition)
		return d_expand(checker, at, identifier->definition, (d_nodes){ 0 });
	if (identifier && identifier->variable)
		return variable_node(checker, at, identifier->variable);
	if (d_builtin_constant(name, &value) || (!strpbrk(name, "@>abcdefghijklmnopqrstuvwxyz") &&
						 d_kernel_enumerator(script, name, &value)))
		return d_number(checker, at, D_INT(script), (uint64_t)value);
	d_fail_undefined(checker, syntax);
}

struct d_node *d_check_built_in(struct d_checker *checker, const char *at, const char *name)
{
	return d_expand(checker, at, d_look_up(checker->script, name)->definition, (d_nodes){ 0 });
}

struct d_node *d_check_keyed(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_script *script = checker->script;
	const char *at = d_position(checker, syntax);
	const char *name = syntax->left->text;
	struct d_identifier *identifier =
		strcmp(name, "fds") != 0 ? d_look_up(script, name) : prelude_function(script, name);

	if (parameter(checker, name))
		return NULL;
	if (!strcmp(name, "args"))
		return d_check_typed_argument(checker, syntax);
	if (!strcmp(name, "uregs"))
		return d_check_user_register(checker, syntax);
	if (identifier && identifier->definition && identifier->definition->parameters) {
		d_nodes arguments = { 0 };

		vector_each(key, &syntax->list)
			d_push(script, &arguments, d_check_value(checker, *key));
		return d_expand(checker, at, identifier->definition, arguments);
	}
	if (!identifier || !identifier->variable || !identifier->variable->entries.keys.count)
		return NULL;
	struct d_node *node = variable_node(checker, at, identifier->variable);
	d_fields *keys = &identifier->variable->entries.keys;

	node->list = d_check_keys(checker, syntax, keys, false);
	for (size_t i = 0; identifier->variable->has_declared_keys && i < keys->count; i++)
		node->list.items[i] = d_convert_for(checker, node->list.items[i],
						    keys->items[i].type, "this key");
	return node;
}
