/* D's lexer, which makes one token at a time. A copy of a lexer can look ahead. */
#pragma once

#include "dtrace/script.h"

/* Any other kind of token is an operator. */
enum d_token_kind {
	D_TOKEN_END,
	D_TOKEN_NAME = D_OPERATOR_END,
	D_TOKEN_NUMBER,
	D_TOKEN_TEXT,
	D_TOKEN_UPDATE, /* such as +=, with the operator as its value */
	D_TOKEN_ELLIPSIS,
};

struct d_token {
	int kind;
	const char *at;
	const char *text;
	uint64_t value;
	struct d_type *type;
};

struct d_lexer {
	struct d_script *script;
	struct d_source *source;
	struct d_token token;
	const char *next;
	const char *last_end; /* the end of the previous token */
};

void d_lexer_init(struct d_lexer *lexer, struct d_script *script, struct d_source *source);
/* Moves to the next token, and returns the one that was current. */
struct d_token d_advance(struct d_lexer *lexer);
/* The token that is `distance` after the current one. */
struct d_token d_peek(const struct d_lexer *lexer, int distance);

/* The length of the probe description that may start at the current token. */
size_t d_description_length(const struct d_lexer *lexer);
/* Reads that description in place of the current token, and expands its macro variables. */
struct d_description d_take_description(struct d_lexer *lexer);
/* Steps over blanks and comments, and with `skips_directives` over lines that start with #. */
const char *d_skip_space(struct d_script *script, const struct d_source *source, const char *text,
			 bool skips_directives);
/* The end of the directive at `text`. */
const char *d_directive_end(const char *text);
bool d_starts_directive(const struct d_source *source, const char *text);

static inline bool d_at_word(const struct d_lexer *lexer, const char *word)
{
	return lexer->token.kind == D_TOKEN_NAME && !strcmp(lexer->token.text, word);
}

/* Each advances if the current token is the one named. Otherwise an `expect` fails. */
bool d_accept(struct d_lexer *lexer, int kind);
bool d_accept_word(struct d_lexer *lexer, const char *word);
void d_expect(struct d_lexer *lexer, char kind);
const char *d_expect_name(struct d_lexer *lexer, const char *what);
_Noreturn void d_unexpected(struct d_lexer *lexer, const char *expected);
