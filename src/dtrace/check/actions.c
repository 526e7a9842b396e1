/*
 * Checks calls of actions, such as printf() and exit(). Most add data to the clause's record, for
 * the consumer to act on.
 */
#include <signal.h>

#include "dtrace/check/checker.h"

#define TRACEMEM_LIMIT (64 * KIB)

struct action_rule {
	const char *name;
	const char *usage;
	size_t least;
	size_t most;
	enum d_action_kind kind;
	void (*check)(struct d_checker *checker, const struct d_node *call,
		      struct d_action *action);
};

struct d_node *d_add_action(struct d_checker *checker, const char *at, struct d_action action,
			    bool is_recorded)
{
	struct d_action *copy = d_allocate(checker->script, sizeof(*copy));

	*copy = action;
	copy->is_conditional = checker->is_conditional;
	checker->script->closes_generations |=
		action.kind >= D_PRINTA && !checker->clause->runs_once;
	if (is_recorded)
		d_push(checker->script, &checker->clause->actions, copy);
	return D_NODE(checker, D_ACTION, at, .action = copy);
}

struct d_node *d_trace(struct d_checker *checker, struct d_node *value)
{
	struct d_action action = { .kind = D_TRACE };

	d_push(checker->script, &action.values, d_as_recorded(checker, value));
	return d_add_action(checker, value->at, action, true);
}

static void require_destructive(struct d_checker *checker, const struct d_node *call)
{
	if (!checker->script->options.is_destructive)
		d_fail(checker->script, call->at,
		       "%s() is destructive, and destructive actions are not allowed; add -w",
		       call->left->text);
}

static void check_trace(struct d_checker *checker, const struct d_node *call,
			struct d_action *action)
{
	d_push(checker->script, &action->values,
	       d_as_recorded(checker, d_check_recorded(checker, call->list.items[0])));
}

static void add_integers(struct d_checker *checker, const struct d_node *call, size_t first,
			 struct d_action *action)
{
	for (size_t i = first; i < call->list.count; i++)
		d_push(checker->script, &action->values,
		       d_coerce(checker, d_check_integer(checker, call->list.items[i]),
				D_LONG(checker->script)));
}

static void check_tracemem(struct d_checker *checker, const struct d_node *call,
			   struct d_action *action)
{
	struct d_script *script = checker->script;
	struct d_node *address = d_check_value(checker, call->list.items[0]);
	int64_t size = d_check_bounded(checker, call->list.items[1], "the size", 1, TRACEMEM_LIMIT);
	struct d_type *bytes = d_array_of(script, d_integer_type(script, 1, false), (uint64_t)size);

	address = d_cast(checker, address->at, address, d_pointer_to(script, bytes));
	d_push(script, &action->values, d_dereference(checker, address->at, address));
	add_integers(checker, call, 2, action);
}

static void check_exit(struct d_checker *checker, const struct d_node *call,
		       struct d_action *action)
{
	checker->clause->may_exit = true;
	add_integers(checker, call, 0, action);
}

static void check_printf(struct d_checker *checker, const struct d_node *call,
			 struct d_action *action)
{
	const struct d_node *format = call->list.items[0];

	if (action->kind != D_PRINTF)
		require_destructive(checker, call);
	if (action->kind == D_PRINTF && format->kind == D_TEXT && !*format->text)
		d_fail(checker->script, format->at,
		       "the format is empty; give it text, or drop the call");
	action->format = d_check_format(checker, format);
	action->values = d_check_format_arguments(checker, call, action->format);
}

static void check_strings(struct d_checker *checker, const struct d_node *call,
			  struct d_action *action)
{
	vector_each(argument, &call->list)
		d_push(checker->script, &action->values,
		       d_convert_for(checker, d_check_value(checker, *argument),
				     checker->script->types.string, "this argument"));
}

static void add_aggregation(struct d_checker *checker, const struct d_node *syntax,
			    struct d_action *action)
{
	if (syntax->kind != D_NAME || *syntax->text != '@')
		d_fail(checker->script, syntax->at,
		       "this is not an aggregation; give the name of one, with its @ and no keys");
	struct d_identifier *identifier = d_look_up(checker->script, syntax->text);

	if (!identifier)
		d_fail_undefined(checker, syntax);
	d_push(checker->script, &action->aggregations, identifier->aggregation);
}

static bool have_same_keys(const d_fields *left, const d_fields *right)
{
	bool do_they = left->count == right->count;

	for (size_t i = 0; do_they && i < left->count; i++) {
		const struct d_type *type = left->items[i].type;

		do_they = type->kind == D_INTEGER ? right->items[i].type->kind == D_INTEGER
						  : d_types_match(type, right->items[i].type);
	}
	return do_they;
}

static void check_printa(struct d_checker *checker, const struct d_node *call,
			 struct d_action *action)
{
	const struct d_node *first = call->list.items[0];
	bool has_format = call->list.count > 1 && !(first->kind == D_NAME && *first->text == '@');

	if (has_format)
		action->format = d_check_format(checker, first);
	for (size_t i = has_format; i < call->list.count; i++) {
		add_aggregation(checker, call->list.items[i], action);
		if (!have_same_keys(&action->aggregations.items[0]->entries.keys,
				    &vector_last(&action->aggregations)->entries.keys))
			d_fail(checker->script, call->list.items[i]->at,
			       "its keys differ from those of %s; print it with a printa() of its "
			       "own",
			       action->aggregations.items[0]->name);
	}
	if (has_format)
		d_check_format_keys(checker, first->at, action);
}

static void check_adjustment(struct d_checker *checker, const struct d_node *call,
			     struct d_action *action)
{
	add_aggregation(checker, call->list.items[0], action);
	add_integers(checker, call, 1, action);
}

static const struct action_rule rules[] = {
	{ "clear", "@NAME", 1, 1, D_CLEAR, check_adjustment },
	{ "denormalize", "@NAME", 1, 1, D_NORMALIZE, check_adjustment },
	{ "exit", "STATUS", 1, 1, D_EXIT, check_exit },
	{ "freopen", "FORMAT, ...", 1, SIZE_MAX, D_FREOPEN, check_printf },
	{ "ftruncate", "", 0, 0, D_FTRUNCATE, check_strings },
	{ "normalize", "@NAME, DIVISOR", 2, 2, D_NORMALIZE, check_adjustment },
	{ "printa", "[FORMAT, ]@NAME, ...", 1, SIZE_MAX, D_PRINTA, check_printa },
	{ "printf", "FORMAT, ...", 1, SIZE_MAX, D_PRINTF, check_printf },
	{ "setopt", "NAME[, VALUE]", 1, 2, D_SETOPT, check_strings },
	{ "system", "FORMAT, ...", 1, SIZE_MAX, D_SYSTEM, check_printf },
	{ "trace", "VALUE", 1, 1, D_TRACE, check_trace },
	{ "tracemem", "ADDRESS, SIZE[, SHOWN]", 2, 3, D_TRACEMEM, check_tracemem },
	{ "trunc", "@NAME[, COUNT]", 1, 2, D_TRUNC, check_adjustment },
};

static const struct action_rule *find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		if (!strcmp(rules[i].name, name))
			return &rules[i];
	}
	return NULL;
}

static bool sends_signal(const char *name)
{
	return !strcmp(name, "raise") || !strcmp(name, "stop");
}

bool d_is_action(const char *name)
{
	return find(name) || sends_signal(name);
}

void d_offer_actions(struct d_guess *guess)
{
	for (size_t i = 0; i < COUNT_OF(rules); i++)
		d_guess_offer(guess, rules[i].name);
}

static struct d_node *check_signal(struct d_checker *checker, const struct d_node *call)
{
	struct d_script *script = checker->script;
	bool is_raise = !strcmp(call->left->text, "raise");
	struct d_node *node =
		D_NODE(checker, D_BUILTIN, call->at, .operation = D_SIGNAL, .type = D_INT(script));

	d_check_argument_count(checker, call, is_raise, is_raise, is_raise ? "SIGNAL" : "");
	require_destructive(checker, call);
	d_push(script, &node->list,
	       is_raise ? d_check_integer(checker, call->list.items[0])
			: d_number(checker, call->at, D_INT(script), SIGSTOP));
	return node;
}

struct d_node *d_check_action(struct d_checker *checker, const struct d_node *call)
{
	const char *name = call->left->kind == D_NAME ? call->left->text : "";
	const struct action_rule *rule = find(name);

	if (!rule)
		return sends_signal(name) ? check_signal(checker, call) : NULL;
	struct d_action action = { .kind = rule->kind };

	d_check_argument_count(checker, call, rule->least, rule->most, rule->usage);
	rule->check(checker, call, &action);
	return d_add_action(checker, call->at, action, true);
}
