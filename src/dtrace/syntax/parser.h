/*
 * D's recursive-descent parser. Declarations take effect as they are read; clauses are left as
 * parse trees for the checker.
 */
#pragma once

#include "dtrace/syntax/lexer.h"

void d_parse(struct d_script *script, struct d_source *source);
/* Parses a type as a cast would spell it. NULL unless it is a known type, or a pointer to one. */
struct d_type *d_parse_type_text(struct d_script *script, const char *text);

/* The rest is shared by the parser's files. */
struct d_parser {
	struct d_lexer lexer;
	struct d_script *script;
	unsigned depth;
	bool is_in_predicate;
};

/* Call d_leave() after each d_enter(). They keep nesting within what the stack can hold. */
void d_enter(struct d_parser *parser);
static inline void d_leave(struct d_parser *parser)
{
	parser->depth--;
}

struct d_node *d_parse_expression(struct d_parser *parser);
struct d_node *d_parse_assignment(struct d_parser *parser);
struct d_node *d_parse_conditional(struct d_parser *parser);

enum d_storage {
	D_STORAGE_PLAIN,
	D_STORAGE_SELF,
	D_STORAGE_THIS,
	D_STORAGE_EXTERN,
	D_STORAGE_TYPEDEF,
	D_STORAGE_INLINE,
};

struct d_declarator {
	const char *at;
	const char *name; /* "" if it has none */
	struct d_type *type;
};

/* Whether the token is a keyword or a known name that starts a type. */
bool d_starts_type(struct d_script *script, struct d_token token);
/* `storage` is NULL where none may be given. */
struct d_type *d_parse_specifiers(struct d_parser *parser, enum d_storage *storage);
struct d_declarator d_parse_declarator(struct d_parser *parser, struct d_type *base);
struct d_type *d_parse_type_name(struct d_parser *parser);

bool d_starts_declaration(struct d_parser *parser);
void d_parse_declaration(struct d_parser *parser);
/* Defines an identifier, and fails if the script has defined it already. */
void d_declare(struct d_parser *parser, const char *at, const char *name,
	       struct d_identifier identifier);
