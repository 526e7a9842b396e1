/*
 * The lexer of TSDL, CTF 1.8's metadata language. After the first error, every token is
 * CTF_TOKEN_END.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum ctf_token_kind {
	CTF_TOKEN_END,
	CTF_TOKEN_WORD, /* which may have dots */
	CTF_TOKEN_NUMBER,
	CTF_TOKEN_STRING,
	CTF_TOKEN_MARK,
};

struct ctf_token {
	enum ctf_token_kind kind;
	const char *text;
	uint64_t number;
};

struct ctf_tokens {
	const char *start;
	const char *rest;
	struct arena *arena;
	struct ctf_token next;
	struct error *error;
};

struct ctf_token ctf_take(struct ctf_tokens *tokens);
/* Whether the next token is this word or punctuation mark. ctf_accept() also takes it. */
bool ctf_sees(const struct ctf_tokens *tokens, const char *text);
bool ctf_accept(struct ctf_tokens *tokens, const char *text);
void ctf_expect(struct ctf_tokens *tokens, const char *text);
struct ctf_token ctf_expect_kind(struct ctf_tokens *tokens, enum ctf_token_kind kind);
void ctf_fail(struct ctf_tokens *tokens, const char *format, ...) PRINTF_LIKE(2);
