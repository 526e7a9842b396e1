/* Parses declarations: variables, typedefs, inlines, and the prelude's translators. */
#include <ctype.h>

#include "base/text.h"
#include "dtrace/check/check.h"
#include "dtrace/syntax/parser.h"
#include "dtrace/types.h"

bool d_starts_declaration(struct d_parser *parser)
{
	struct d_lexer *lexer = &parser->lexer;
	struct d_token token = lexer->token;

	if (token.kind != D_TOKEN_NAME || memchr(token.at, ':', d_description_length(lexer)))
		return false;
	if (d_starts_type(parser->script, token) ||
	    TEXT_IS_ANY(token.text, "self", "this", "extern", "static", "typedef", "inline",
			"translator", "provider"))
		return true;
	char next = *d_skip_space(parser->script, lexer->source, lexer->next, true);

	return (next == '*' || next == '_' || isalpha((unsigned char)next)) &&
	       d_find_typedef(parser->script, token.text);
}

void d_declare(struct d_parser *parser, const char *at, const char *name,
	       struct d_identifier identifier)
{
	struct d_identifier *known = d_look_up(parser->script, name);
	bool is_prelude = parser->lexer.source->is_prelude;

	if (known && known->type && identifier.type && known->type == identifier.type)
		return;
	if ((known && !(known->is_built_in && known->type)) ||
	    (!is_prelude && d_is_reserved(parser->script, name)))
		d_fail(parser->script, at, "'%s' is declared already; choose another name", name);
	identifier.is_built_in = is_prelude;
	if (is_prelude && identifier.definition && identifier.definition->parameters)
		name = d_format_text(parser->script, "%s()", name);
	d_define(parser->script, name, identifier);
}

static void declare_variable(struct d_parser *parser, enum d_storage storage,
			     struct d_declarator declared)
{
	static const char *const prefixes[] = { "", "self->", "this->" };
	struct d_script *script = parser->script;
	const char *name = d_format_text(script, "%s%s", prefixes[storage], declared.name);
	struct d_identifier *known = d_look_up(script, name);
	const struct d_type *keys = declared.type->kind == D_TUPLE ? declared.type : NULL;
	struct d_type *type = keys ? keys->target : declared.type;

	if (known && known->variable && d_types_match(known->variable->type, type) &&
	    known->variable->entries.keys.count == (keys ? keys->members.count : 0))
		return;
	struct d_variable *variable = d_add_variable(script, declared.at, name, type, keys);

	variable->has_declared_keys = keys;
	for (size_t i = 0; keys && i < keys->members.count; i++) {
		struct d_type *key = keys->members.items[i].type;

		d_require_complete(script, declared.at, key);
		d_push(script, &variable->entries.keys, { .type = key });
	}
}

/* definition: declarator '=' assignment ';' */
static struct d_inline *parse_definition(struct d_parser *parser, struct d_declarator declared)
{
	bool has_parameters = declared.type->kind == D_TUPLE;

	d_expect(&parser->lexer, '=');
	struct d_inline *definition =
		D_NEW(parser->script, struct d_inline, .at = declared.at,
		      .type = has_parameters ? declared.type->target : declared.type,
		      .parameters = has_parameters ? declared.type : NULL,
		      .body = d_parse_assignment(parser),
		      .is_built_in = parser->lexer.source->is_prelude);

	d_expect(&parser->lexer, ';');
	if (!definition->is_built_in)
		d_push(parser->script, &parser->script->inlines, definition);
	return definition;
}

/* translator: 'translator' NAME '<' specifiers declarator '>' '{' (specifiers definition)* '}' */
static void parse_translator(struct d_parser *parser)
{
	struct d_script *script = parser->script;
	struct d_lexer *lexer = &parser->lexer;
	struct d_token name = d_advance(lexer);
	struct d_type *translated =
		D_NEW(script, struct d_type, .kind = D_TRANSLATED, .name = name.text,
		      .size = sizeof(void *), .alignment = sizeof(void *), .is_complete = true);
	struct d_type *parameters = D_NEW(script, struct d_type, .kind = D_TUPLE);

	d_expect(lexer, '<');
	struct d_declarator input = d_parse_declarator(parser, d_parse_specifiers(parser, NULL));

	d_push(script, &parameters->members, { .name = input.name, .type = input.type });
	d_expect(lexer, '>');
	d_expect(lexer, '{');
	while (!d_accept(lexer, '}')) {
		struct d_declarator output =
			d_parse_declarator(parser, d_parse_specifiers(parser, NULL));
		struct d_inline *definition = parse_definition(parser, output);

		definition->parameters = parameters;
		d_push(script, &translated->members,
		       { .name = output.name, .type = output.type, .definition = definition });
	}
	d_declare(parser, name.at, name.text, (struct d_identifier){ .type = translated });
}

static void declare(struct d_parser *parser, enum d_storage storage, struct d_declarator declared)
{
	struct d_script *script = parser->script;

	if (!*declared.name)
		d_unexpected(&parser->lexer, "a name");
	if (storage == D_STORAGE_TYPEDEF)
		d_declare(parser, declared.at, declared.name,
			  (struct d_identifier){ .type = declared.type });
	else if (storage == D_STORAGE_EXTERN)
		d_define(script, d_format_text(script, "`%s", declared.name),
			 (struct d_identifier){ .type = declared.type });
	else if (declared.type->kind != D_FUNCTION)
		declare_variable(parser, storage, declared);
	if (parser->lexer.token.kind == '=')
		d_fail(script, parser->lexer.token.at,
		       "a declaration cannot give a value; assign it in BEGIN, or use inline");
}

/* The system's headers define small functions, which D has no use for. */
static bool skip_function(struct d_lexer *lexer)
{
	if (!d_at_word(lexer, "static") && !d_at_word(lexer, "extern"))
		return false;
	struct d_token next = d_peek(lexer, 1);

	if (next.kind != D_TOKEN_NAME ||
	    !TEXT_IS_ANY(next.text, "inline", "__inline", "__inline__"))
		return false;
	for (int depth = 0; lexer->token.kind != D_TOKEN_END;) {
		int kind = d_advance(lexer).kind;

		depth += (kind == '{') - (kind == '}');
		if (!depth && (kind == '}' || kind == ';'))
			break;
	}
	return true;
}

/* declaration: specifiers (declarator (',' declarator)*)? ';' | specifiers definition */
void d_parse_declaration(struct d_parser *parser)
{
	struct d_lexer *lexer = &parser->lexer;
	struct d_token first = lexer->token;
	enum d_storage storage = D_STORAGE_PLAIN;

	if (skip_function(lexer))
		return;
	if (lexer->source->is_prelude && d_accept_word(lexer, "translator")) {
		parse_translator(parser);
		return;
	}
	if (TEXT_IS_ANY(first.text, "translator", "provider"))
		d_fail(parser->script, first.at, "Sonde does not have %s definitions; %s",
		       first.text,
		       *first.text == 't' ? "use an inline in place of the translator"
					  : "leave it out");
	struct d_type *base = d_parse_specifiers(parser, &storage);

	if (storage == D_STORAGE_INLINE) {
		struct d_declarator declared = d_parse_declarator(parser, base);

		d_declare(
			parser, declared.at, declared.name,
			(struct d_identifier){ .definition = parse_definition(parser, declared) });
		return;
	}
	if (TEXT_IS_ANY(first.text, "struct", "union", "enum") && d_accept(lexer, ';'))
		return;
	do
		declare(parser, storage, d_parse_declarator(parser, base));
	while (d_accept(lexer, ','));
	d_expect(lexer, ';');
}
