/* Parses programs, clauses and statements. */
#include "dtrace/syntax/parser.h"

#include "base/text.h"

#define NESTING_LIMIT 400

void d_enter(struct d_parser *parser)
{
	if (++parser->depth > NESTING_LIMIT)
		d_fail(parser->script, parser->lexer.token.at,
		       "this is nested too deeply; keep parts of it in this-> variables");
}

static struct d_node *parse_statement(struct d_parser *parser);

static struct d_node *new_block(struct d_parser *parser)
{
	return D_NEW(parser->script, struct d_node, .kind = D_BLOCK, .at = parser->lexer.token.at);
}

/* block: '{' statement* '}' */
static struct d_node *parse_block(struct d_parser *parser)
{
	struct d_node *block = new_block(parser);

	d_expect(&parser->lexer, '{');
	while (!d_accept(&parser->lexer, '}')) {
		if (parser->lexer.token.kind == D_TOKEN_END)
			d_unexpected(&parser->lexer, "'}'");
		if (!d_accept(&parser->lexer, ';'))
			d_push(parser->script, &block->list, parse_statement(parser));
	}
	return block;
}

/* if: 'if' '(' expression ')' statement ('else' statement)? */
static struct d_node *parse_if(struct d_parser *parser)
{
	struct d_node *node = D_NEW(parser->script, struct d_node, .kind = D_IF,
				    .at = d_advance(&parser->lexer).at);

	d_expect(&parser->lexer, '(');
	node->left = d_parse_expression(parser);
	d_expect(&parser->lexer, ')');
	node->right = parse_statement(parser);
	node->third =
		d_accept_word(&parser->lexer, "else") ? parse_statement(parser) : new_block(parser);
	return node;
}

/* simple: expression (';' | before '}') */
static struct d_node *parse_simple(struct d_parser *parser)
{
	struct d_token first = parser->lexer.token;

	if (first.kind == D_TOKEN_NAME && TEXT_IS_ANY(first.text, "for", "while", "do", "goto",
						      "switch", "return", "break", "continue"))
		d_fail(parser->script, first.at,
		       "D has no '%s'; use if and else, or more clauses with predicates",
		       first.text);
	if (d_starts_type(parser->script, first) && d_peek(&parser->lexer, 1).kind != '=')
		d_fail(parser->script, first.at,
		       "a variable cannot be declared in a clause; declare it outside, or just "
		       "assign it");
	struct d_node *node = d_parse_expression(parser);

	if (parser->lexer.token.kind != '}')
		d_expect(&parser->lexer, ';');
	return node;
}

/* statement: block | if | simple */
static struct d_node *parse_statement(struct d_parser *parser)
{
	d_enter(parser);
	struct d_node *node = parser->lexer.token.kind == '{'	? parse_block(parser)
			      : d_at_word(&parser->lexer, "if") ? parse_if(parser)
								: parse_simple(parser);

	d_leave(parser);
	return node;
}

/* clause: description (',' description)* ('/' expression '/')? block, which the last may lack */
static void parse_clause(struct d_parser *parser)
{
	struct d_script *script = parser->script;
	struct d_lexer *lexer = &parser->lexer;
	struct d_clause *clause = D_NEW(script, struct d_clause, .source = lexer->source,
					.index = (uint32_t)script->clauses.count);

	do
		d_push(script, &clause->descriptions, d_take_description(lexer));
	while (d_accept(lexer, ','));
	if (d_accept(lexer, '/')) {
		parser->is_in_predicate = true;
		clause->predicate = d_parse_expression(parser);
		parser->is_in_predicate = false;
		d_expect(lexer, '/');
	}
	clause->body = lexer->token.kind == D_TOKEN_END ? new_block(parser) : parse_block(parser);
	d_push(script, &script->clauses, clause);
}

/* program: (declaration | clause | ';')* */
void d_parse(struct d_script *script, struct d_source *source)
{
	struct d_parser parser = { .script = script };

	d_lexer_init(&parser.lexer, script, source);
	while (parser.lexer.token.kind != D_TOKEN_END) {
		if (d_starts_declaration(&parser))
			d_parse_declaration(&parser);
		else if (!d_accept(&parser.lexer, ';'))
			parse_clause(&parser);
	}
}
