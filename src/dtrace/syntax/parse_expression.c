/* Parses expressions, with one function for each rule of the grammar. */
#include "base/text.h"
#include "dtrace/syntax/parser.h"
#include "dtrace/types.h"

static struct d_node *parse_cast(struct d_parser *parser);

static struct d_node *new_node(struct d_parser *parser, enum d_node_kind kind, struct d_token token,
			       struct d_node *left)
{
	return D_NEW(parser->script, struct d_node, .kind = kind, .at = token.at,
		     .operation = token.kind, .left = left);
}

/* name: NAME | ('self' | 'this') '->' NAME */
static struct d_node *parse_name(struct d_parser *parser)
{
	struct d_token token = d_advance(&parser->lexer);
	struct d_node *node = new_node(parser, D_NAME, token, NULL);

	node->text = token.text;
	if (TEXT_IS_ANY(token.text, "xlate", "translator"))
		d_fail(parser->script, token.at,
		       "Sonde does not have translators (%s); use an inline, or the members "
		       "themselves",
		       token.text);
	if (!TEXT_IS_ANY(token.text, "self", "this"))
		return node;
	if (!d_accept(&parser->lexer, D_ARROW))
		d_unexpected(&parser->lexer, "'->'");
	node->text = d_format_text(parser->script, "%s->%s", token.text,
				   d_expect_name(&parser->lexer, "the name of a variable"));
	return node;
}

/* offsetof: 'offsetof' '(' type ',' NAME ')' */
static struct d_node *parse_offsetof(struct d_parser *parser)
{
	struct d_node *node = new_node(parser, D_OFFSETOF, d_advance(&parser->lexer), NULL);

	d_expect(&parser->lexer, '(');
	node->type = d_parse_type_name(parser);
	d_expect(&parser->lexer, ',');
	node->text = d_expect_name(&parser->lexer, "the name of a member");
	d_expect(&parser->lexer, ')');
	return node;
}

/* primary: NUMBER | TEXT+ | offsetof | name | '(' expression ')' */
static struct d_node *parse_primary(struct d_parser *parser)
{
	struct d_lexer *lexer = &parser->lexer;
	struct d_token token = lexer->token;

	if (token.kind == D_TOKEN_NAME)
		return d_at_word(lexer, "offsetof") ? parse_offsetof(parser) : parse_name(parser);
	if (d_accept(lexer, '(')) {
		struct d_node *inner = d_parse_expression(parser);

		d_expect(lexer, ')');
		return inner;
	}
	if (d_accept(lexer, D_TOKEN_NUMBER))
		return D_NEW(parser->script, struct d_node, .kind = D_NUMBER, .at = token.at,
			     .value = token.value, .type = token.type);
	if (!d_accept(lexer, D_TOKEN_TEXT))
		d_unexpected(lexer, "a value");
	struct d_node *node = new_node(parser, D_TEXT, token, NULL);

	for (node->text = token.text; lexer->token.kind == D_TOKEN_TEXT;)
		node->text =
			d_format_text(parser->script, "%s%s", node->text, d_advance(lexer).text);
	return node;
}

/* list: (assignment (',' assignment)*)? closer */
static void parse_list(struct d_parser *parser, struct d_node *node, char closer)
{
	if (closer == ')' && d_accept(&parser->lexer, closer))
		return;
	do
		d_push(parser->script, &node->list, d_parse_assignment(parser));
	while (d_accept(&parser->lexer, ','));
	d_expect(&parser->lexer, closer);
}

/* postfix: primary ('[' list | '(' list | ('.' | '->') NAME | '++' | '--')* */
static struct d_node *parse_postfix(struct d_parser *parser)
{
	struct d_lexer *lexer = &parser->lexer;
	struct d_node *node = parse_primary(parser);

	for (;;) {
		struct d_token token = lexer->token;

		if (d_accept(lexer, '[') || d_accept(lexer, '(')) {
			node = new_node(parser, token.kind == '[' ? D_INDEX : D_CALL, token, node);
			node->at = node->left->at;
			parse_list(parser, node, token.kind == '[' ? ']' : ')');
		} else if (d_accept(lexer, '.') || d_accept(lexer, D_ARROW)) {
			node = new_node(parser, D_MEMBER, token, node);
			node->at = lexer->token.at;
			node->text = d_expect_name(lexer, "the name of a member");
		} else if (d_accept(lexer, D_INCREMENT) || d_accept(lexer, D_DECREMENT)) {
			node = new_node(parser, D_POSTFIX, token, node);
		} else {
			return node;
		}
	}
}

/*
 * Whether a type follows the parenthesis. Variables are not known yet, and reading BTF takes
 * time, so the kernel is asked about a name only where it looks like a cast.
 */
static bool starts_cast(struct d_parser *parser)
{
	if (parser->lexer.token.kind != '(')
		return false;
	struct d_token name = d_peek(&parser->lexer, 1);

	if (name.kind != D_TOKEN_NAME)
		return false;
	int second = d_peek(&parser->lexer, 2).kind;

	if (second != D_TOKEN_NAME && second != '*' && second != ')' && second != '[' &&
	    second != '(' && second != '{')
		return false;
	if (d_starts_type(parser->script, name))
		return true;
	int third = second == '*' || second == ')' ? d_peek(&parser->lexer, 3).kind : 0;
	bool looks_so = second == '*'
				? third == '*' || third == ')'
				: third == D_TOKEN_NAME || third == D_TOKEN_NUMBER || third == '(';

	if (second == '*' && third == ')')
		return true;
	return (looks_so || text_ends_with(name.text, "_t")) &&
	       d_find_typedef(parser->script, name.text);
}

static struct d_type *parse_type_in_parentheses(struct d_parser *parser)
{
	d_expect(&parser->lexer, '(');
	struct d_type *type = d_parse_type_name(parser);

	d_expect(&parser->lexer, ')');
	return type;
}

/* unary: ('++' | '--' | '&' | '*' | '+' | '-' | '~' | '!' | 'stringof') cast
 *      | 'sizeof' ('(' type ')' | cast) | postfix */
static struct d_node *parse_unary(struct d_parser *parser)
{
	struct d_token token = parser->lexer.token;

	if (d_accept_word(&parser->lexer, "sizeof")) {
		struct d_node *node = new_node(parser, D_SIZEOF, token, NULL);

		if (starts_cast(parser))
			node->type = parse_type_in_parentheses(parser);
		else
			node->left = parse_cast(parser);
		return node;
	}
	if (d_accept_word(&parser->lexer, "stringof")) {
		struct d_node *node = new_node(parser, D_CAST, token, parse_cast(parser));

		node->type = parser->script->types.string;
		return node;
	}
	if (token.kind != D_INCREMENT && token.kind != D_DECREMENT &&
	    (!token.kind || token.kind >= D_SHIFT_LEFT || !strchr("&*+-~!", token.kind)))
		return parse_postfix(parser);
	d_advance(&parser->lexer);
	return new_node(parser, D_UNARY, token, parse_cast(parser));
}

/* cast: '(' type ')' cast | unary */
static struct d_node *parse_cast(struct d_parser *parser)
{
	struct d_node *node;

	d_enter(parser);
	if (starts_cast(parser)) {
		node = new_node(parser, D_CAST, parser->lexer.token, NULL);
		node->type = parse_type_in_parentheses(parser);
		node->left = parse_cast(parser);
	} else {
		node = parse_unary(parser);
	}
	d_leave(parser);
	return node;
}

/* 0 for a token that is no binary operator here. */
static int precedence(struct d_parser *parser)
{
	static const int levels[][4] = {
		{ D_OR },
		{ D_XOR },
		{ D_AND },
		{ '|' },
		{ '^' },
		{ '&' },
		{ D_EQUAL, D_UNEQUAL },
		{ '<', '>', D_AT_MOST, D_AT_LEAST },
		{ D_SHIFT_LEFT, D_SHIFT_RIGHT },
		{ '+', '-' },
		{ '*', '/', '%' },
	};
	int kind = parser->lexer.token.kind;

	if (kind == '/' && parser->is_in_predicate) {
		int next = d_peek(&parser->lexer, 1).kind;

		if (next == '{' || next == D_TOKEN_END)
			return 0;
	}
	for (size_t level = 0; kind && level < COUNT_OF(levels); level++) {
		for (size_t i = 0; i < COUNT_OF(levels[0]); i++) {
			if (levels[level][i] == kind)
				return (int)level + 1;
		}
	}
	return 0;
}

/* binary: cast (OPERATOR cast)*, grouped as in C */
static struct d_node *parse_binary(struct d_parser *parser, int lowest)
{
	struct d_node *node = parse_cast(parser);

	for (int level; (level = precedence(parser)) >= lowest;) {
		node = new_node(parser, D_BINARY, d_advance(&parser->lexer), node);
		node->right = parse_binary(parser, level + 1);
	}
	return node;
}

/* conditional: binary ('?' expression ':' conditional)? */
struct d_node *d_parse_conditional(struct d_parser *parser)
{
	struct d_node *node = parse_binary(parser, 1);

	if (parser->lexer.token.kind != '?')
		return node;
	d_enter(parser);
	node = new_node(parser, D_CONDITIONAL, d_advance(&parser->lexer), node);
	node->right = d_parse_expression(parser);
	d_expect(&parser->lexer, ':');
	node->third = d_parse_conditional(parser);
	d_leave(parser);
	return node;
}

/* assignment: conditional (('=' | UPDATE) assignment)? */
struct d_node *d_parse_assignment(struct d_parser *parser)
{
	struct d_node *node = d_parse_conditional(parser);
	struct d_token token = parser->lexer.token;

	if (!d_accept(&parser->lexer, '=') && !d_accept(&parser->lexer, D_TOKEN_UPDATE))
		return node;
	d_enter(parser);
	node = new_node(parser, D_ASSIGN, token, node);
	node->operation = token.kind == '=' ? '=' : (int)token.value;
	node->right = d_parse_assignment(parser);
	d_leave(parser);
	return node;
}

/* expression: assignment (',' assignment)* */
struct d_node *d_parse_expression(struct d_parser *parser)
{
	struct d_node *node = d_parse_assignment(parser);

	while (parser->lexer.token.kind == ',') {
		node = new_node(parser, D_BINARY, d_advance(&parser->lexer), node);
		node->right = d_parse_assignment(parser);
	}
	return node;
}
