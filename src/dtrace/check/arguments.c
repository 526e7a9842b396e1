/*
 * Checks typed arguments: args[N], and args->NAME for a tracepoint's field. All of a clause's
 * probes must agree on an argument's type.
 */
#include "dtrace/check/checker.h"
#include "dtrace/providers/provider.h"

static struct d_argument argument_of(struct d_script *script, const struct d_probe *probe,
				     unsigned index)
{
	return probe->provider->argument ? probe->provider->argument(script, probe, index)
					 : (struct d_argument){ 0 };
}

static struct d_argument field_named(struct d_checker *checker, const struct d_node *syntax,
				     const struct d_probe *probe)
{
	struct d_script *script = checker->script;
	struct d_argument argument = argument_of(script, probe, 0);
	const char *names = "";

	for (unsigned next = 1; argument.field; argument = argument_of(script, probe, next++)) {
		if (!strcmp(argument.field->name, syntax->text))
			return argument;
		names = d_format_text(script, "%s %s", names, argument.field->name);
	}
	d_fail(script, syntax->at, "%s has no field '%s'; %s%s", d_probe_title(script, probe),
	       syntax->text,
	       *names ? "its fields are"
		      : "only sdt's arguments have names, so write args[0] and so on",
	       names);
}

static bool agree(struct d_argument left, struct d_argument right)
{
	if (!d_types_match(left.type, right.type) || left.inline_name != right.inline_name ||
	    !left.field != !right.field)
		return false;
	return !left.field || (left.field->offset == right.field->offset &&
			       (left.field->kind == TRACEPOINT_DYNAMIC_ARRAY) ==
				       (right.field->kind == TRACEPOINT_DYNAMIC_ARRAY));
}

static struct d_node *read_at(struct d_checker *checker, struct d_node *address,
			      struct d_type *type)
{
	return d_dereference(checker, address->at,
			     d_convert(checker, address, d_pointer_to(checker->script, type)));
}

static struct d_node *read_field(struct d_checker *checker, const char *at,
				 struct d_argument argument)
{
	struct d_script *script = checker->script;
	const struct tracepoint_field *field = argument.field;
	struct d_node *event =
		D_NODE(checker, D_BUILTIN, at, .operation = D_EVENT, .type = D_ULONG(script));
	struct d_node *address = d_binary(checker, at, '+', event,
					  d_number(checker, at, D_INT(script), field->offset));

	if (field->kind != TRACEPOINT_DYNAMIC_ARRAY)
		return read_at(checker, address, argument.type);
	struct d_node *offset =
		read_at(checker, address, d_integer_type(script, sizeof(uint16_t), false));

	if (field->is_relative)
		event = d_binary(checker, at, '+', address,
				 d_number(checker, at, D_INT(script), field->size));
	address = d_convert(checker, d_binary(checker, at, '+', event, offset), argument.type);
	return argument.type->target->is_character ? d_try_string(checker, address) : address;
}

struct d_node *d_check_typed_argument(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_script *script = checker->script;
	bool is_named = syntax->kind == D_MEMBER;
	unsigned index = is_named ? 0 : (unsigned)d_check_subscript(checker, syntax, UINT8_MAX);
	struct d_argument common = { 0 };

	checker->clause->reads_arguments = true;
	vector_each(probe, &checker->clause->probes) {
		struct d_argument own = is_named ? field_named(checker, syntax, *probe)
						 : argument_of(script, *probe, index);

		if (!own.type || (index >= D_ARGUMENT_COUNT && !own.field))
			d_fail(script, syntax->at,
			       "%s has no args[%u]; -l -v lists its arguments, and arg0 to arg9 "
			       "are plain integers",
			       d_probe_title(script, *probe), index);
		if (common.type && !agree(common, own))
			d_fail(script, syntax->at,
			       "this argument differs between the clause's probes; cast a plain "
			       "one such as "
			       "arg0, or give each probe its own clause");
		common = own;
	}
	if (common.field)
		return read_field(checker, syntax->at, common);
	if (common.inline_name)
		return d_check_built_in(checker, syntax->at, common.inline_name);
	return d_convert(
		checker,
		d_builtin_variable(checker, syntax->at,
				   d_format_text(script, "arg%u", index % D_ARGUMENT_COUNT)),
		common.type ? common.type : D_LONG(script));
}
