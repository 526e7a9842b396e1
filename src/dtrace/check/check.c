/* Checks clauses and statements. */
#include "base/text.h"
#include "dtrace/check/checker.h"
#include "dtrace/providers/provider.h"

static struct d_node *check_statement(struct d_checker *checker, const struct d_node *syntax);

static struct d_node *check_block(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_node *block = D_NODE(checker, D_BLOCK, syntax->at, .type = NULL);

	vector_each(statement, &syntax->list)
		d_push(checker->script, &block->list, check_statement(checker, *statement));
	return block;
}

static struct d_node *check_if(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_node *node =
		D_NODE(checker, D_IF, syntax->at, .left = d_check_condition(checker, syntax->left));
	bool was_conditional = checker->is_conditional;

	checker->is_conditional = true;
	node->right = check_statement(checker, syntax->right);
	node->third = check_statement(checker, syntax->third);
	checker->is_conditional = was_conditional;
	return node;
}

static struct d_node *check_statement(struct d_checker *checker, const struct d_node *syntax)
{
	if (syntax->kind == D_BLOCK)
		return check_block(checker, syntax);
	if (syntax->kind == D_IF)
		return check_if(checker, syntax);
	struct d_node *node = syntax->kind == D_CALL ? d_check_action(checker, syntax)
						     : d_check_aggregating(checker, syntax);

	if (node)
		return node;
	node = d_check_expression(checker, syntax);
	return d_is_stack_or_symbol(node->type) ? d_trace(checker, node) : node;
}

/* Whether the expression reads a variable that is not declared yet. Assigning does not count. */
static bool reads_unknown(struct d_checker *checker, const struct d_node *syntax)
{
	bool does = false;

	for (; syntax && !does; syntax = syntax->left) {
		bool assigns = syntax->kind == D_ASSIGN || syntax->operation == D_INCREMENT ||
			       syntax->operation == D_DECREMENT;

		if (syntax->kind == D_NAME)
			return !d_is_defined(checker, syntax->text);
		does = reads_unknown(checker, syntax->right) ||
		       reads_unknown(checker, syntax->third);
		vector_each(item, &syntax->list)
			does = does || reads_unknown(checker, *item);
		if (assigns || syntax->kind == D_CALL)
			break;
	}
	return does;
}

static bool mentions(const struct d_node *syntax, const char *const *names)
{
	bool does = false;

	for (; syntax && !does; syntax = syntax->left) {
		does = (syntax->kind == D_NAME && text_is_any(syntax->text, names)) ||
		       mentions(syntax->right, names) || mentions(syntax->third, names);
		vector_each(item, &syntax->list)
			does = does || mentions(*item, names);
	}
	return does;
}

/*
 * Empties a clause that uses args[] and matches no probe under -Z. The arguments' types are
 * unknown, and the clause will never run.
 */
static void empty_if_idle(struct d_clause *clause)
{
	static const char *const typed[] = { "args", NULL };

	if (clause->probes.count || clause->awaits_libraries ||
	    (!mentions(clause->predicate, typed) && !mentions(clause->body, typed)))
		return;
	clause->predicate = NULL;
	clause->body->list.count = 0;
}

static bool is_pid(const struct d_node *syntax)
{
	return syntax->kind == D_NAME && !strcmp(syntax->text, "pid");
}

/* Whether the predicate holds only where pid == $target. */
static bool confines(const struct d_script *script, const struct d_node *syntax)
{
	if (syntax->kind == D_BINARY && syntax->operation == D_AND)
		return confines(script, syntax->left) || confines(script, syntax->right);
	if (syntax->kind != D_BINARY || syntax->operation != D_EQUAL || !script->target)
		return false;
	const struct d_node *other = is_pid(syntax->left) ? syntax->right : syntax->left;

	return (is_pid(syntax->left) || is_pid(syntax->right)) && other->kind == D_NUMBER &&
	       other->value == (uint64_t)script->target;
}

static void check_clause(struct d_script *script, struct d_clause *clause)
{
	struct d_checker checker = { .script = script, .clause = clause };
	const struct d_node *predicate = clause->predicate;
	const struct d_options *options = &script->options;
	/* In `/!seen/ { seen = 1; }` the body declares what the predicate reads. */
	bool is_body_first = predicate && reads_unknown(&checker, predicate);

	clause->predicate_reads_thread =
		mentions(predicate, (const char *[]){ "pid", "tid", "execname", NULL });
	clause->runs_once = !clause->awaits_libraries;
	vector_each(probe, &clause->probes)
		clause->runs_once &= (*probe)->id == D_BEGIN_ID || (*probe)->id == D_END_ID;
	if (predicate && !is_body_first)
		clause->predicate = d_check_condition(&checker, predicate);
	clause->body = check_block(&checker, clause->body);
	if (is_body_first)
		clause->predicate = d_check_condition(&checker, predicate);
	clause->is_confined = predicate && confines(script, predicate);
	if (clause->takes_user_stack ||
	    (options->writes_json && (clause->actions.count || !clause->body->list.count))) {
		clause->pid = d_check_built_in(&checker, clause->body->at, "pid");
		clause->tid = d_check_built_in(&checker, clause->body->at, "tid");
	}
}

/* Expands an inline once, so that it is checked even if it is never used. */
static void try_inline(struct d_script *script, struct d_inline *definition)
{
	struct d_checker checker = { .script = script, .clause = &(struct d_clause){ 0 } };
	d_nodes arguments = { 0 };

	for (size_t i = 0; definition->parameters && i < definition->parameters->members.count; i++)
		d_push(script, &arguments,
		       d_stored(D_NODE(&checker, D_BOUND, definition->at,
				       .type = definition->parameters->members.items[i].type)));
	d_expand(&checker, definition->at, definition, arguments);
}

void d_check(struct d_script *script)
{
	vector_each(clause, &script->clauses) {
		empty_if_idle(*clause);
		check_clause(script, *clause);
	}
	vector_each(definition, &script->inlines)
		try_inline(script, *definition);
	if (!script->clauses.count)
		d_fail(script, NULL,
		       "the script has no clause; add one, such as BEGIN { exit(0); }");
}

int64_t d_check_constant(struct d_script *script, const struct d_node *syntax, const char *what,
			 int64_t least, int64_t most)
{
	struct d_checker checker = { .script = script, .clause = &(struct d_clause){ 0 } };

	return d_check_bounded(&checker, syntax, what, least, most);
}
