#include "dtrace/syntax/lexer.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "base/text_encoding.h"
#include "dtrace/syntax/macros.h"
#include "dtrace/types.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789`"
#define DESCRIPTION_CHARACTERS NAME_CHARACTERS "-<>+.*?\\[]!:$@~"

bool d_starts_directive(const struct d_source *source, const char *text)
{
	if (*text != '#')
		return false;
	while (text > source->text && (text[-1] == ' ' || text[-1] == '\t'))
		text--;
	return text == source->text || text[-1] == '\n';
}

const char *d_directive_end(const char *text)
{
	while (*text && *text != '\n' && !text_starts_with(text, "/*"))
		text++;
	return text;
}

const char *d_skip_space(struct d_script *script, const struct d_source *source, const char *text,
			 bool skips_directives)
{
	for (;;) {
		if (isspace((unsigned char)*text) || text_starts_with(text, "\\\n")) {
			text++;
		} else if (text_starts_with(text, "//")) {
			text += strcspn(text, "\n");
		} else if (skips_directives && d_starts_directive(source, text)) {
			text = d_directive_end(text);
		} else if (text_starts_with(text, "/*")) {
			const char *end = strstr(text + 2, "*/");

			if (!end)
				d_fail(script, text, "this comment never ends; close it with */");
			text = end + 2;
		} else {
			return text;
		}
	}
}

/* The first of C's integer types that holds the value. */
static struct d_type *type_of_number(struct d_script *script, uint64_t value, bool is_decimal,
				     const char *suffix)
{
	bool is_unsigned = strpbrk(suffix, "uU");

	if (!strpbrk(suffix, "lL")) {
		if (value <= INT32_MAX && !is_unsigned)
			return D_INT(script);
		if (value <= UINT32_MAX && (is_unsigned || !is_decimal))
			return d_integer_type(script, sizeof(int), false);
	}
	return d_integer_type(script, sizeof(long), !is_unsigned && value <= INT64_MAX);
}

/* Returns whether all of `word` is a number. */
static bool read_number(struct d_lexer *lexer, const char *word)
{
	struct d_token *token = &lexer->token;
	char *suffix;

	errno = 0;
	token->kind = D_TOKEN_NUMBER;
	token->value = strtoull(word, &suffix, 0);
	if (errno)
		d_fail(lexer->script, token->at, "%s is too large; an integer has 64 bits", word);
	token->type = type_of_number(lexer->script, token->value, *word != '0', suffix);
	return isdigit((unsigned char)*word) && strlen(suffix) <= strlen("ull") &&
	       !suffix[strspn(suffix, "uUlL")];
}

static const char *take_word(struct d_lexer *lexer, size_t prefix)
{
	const char *start = lexer->next;

	lexer->next += prefix + strspn(start + prefix, NAME_CHARACTERS);
	return arena_copy_text(&lexer->script->arena, start, (size_t)(lexer->next - start));
}

static void take_number(struct d_lexer *lexer)
{
	const char *word = take_word(lexer, 0);

	if (*lexer->next == '.' && isdigit((unsigned char)lexer->next[1]))
		d_fail(lexer->script, lexer->token.at,
		       "D has no fractions; scale the integers, as in 100 * a / b");
	if (!read_number(lexer, word))
		d_fail(lexer->script, lexer->token.at, "'%s' is not a number; %s", word,
		       *word == '0' && isdigit((unsigned char)word[1])
			       ? "a leading 0 makes it octal"
			       : "write it as in C, such as 10, 0x1f or 10ULL");
}

static size_t read_digits(const char *text, size_t most, int base, char *byte)
{
	char digits[4] = "";
	char *end;

	memcpy(digits, text, strnlen(text, most));
	*byte = (char)strtol(digits, &end, base);
	return (size_t)(end - digits);
}

/*
 * `text` follows a backslash. Returns the escape's length, or 0 for an unknown one, which keeps its
 * backslash.
 */
static size_t read_escape(const char *text, char quote, char *byte)
{
	static const char letters[] = "abfnrtv\\\"";
	static const char meanings[] = "\a\b\f\n\r\t\v\\\"";
	const char *known = *text ? strchr(letters, *text) : NULL;

	if (*text >= '0' && *text <= '7')
		return read_digits(text, 3, 8, byte);
	if (*text == 'x' && isxdigit((unsigned char)text[1]))
		return 1 + read_digits(text + 1, 2, 16, byte);
	if (known || (quote == '\'' && (*text == '\'' || *text == '?'))) {
		*byte = known ? meanings[known - letters] : *text;
		return 1;
	}
	return 0;
}

/* Leaves the text in the token, and returns its length. */
static size_t take_quoted(struct d_lexer *lexer)
{
	char quote = *lexer->next++;
	const char *end = lexer->next;
	size_t length = 0;

	for (; *end != quote; end += 1 + (*end == '\\' && end[1])) {
		if (!*end || *end == '\n')
			d_fail(lexer->script, lexer->token.at,
			       "this %s does not end on its line; close it with %c",
			       quote == '"' ? "string" : "character", quote);
	}
	char *text = d_allocate(lexer->script, (size_t)(end - lexer->next) + 1);

	while (lexer->next < end) {
		if (text_starts_with(lexer->next, "\\\n")) {
			lexer->next += 2;
			continue;
		}
		text[length] = *lexer->next++;
		if (text[length] == '\\')
			lexer->next += read_escape(lexer->next, quote, &text[length]);
		length++;
	}
	lexer->next = end + 1;
	lexer->token.text = text;
	return length;
}

static void take_character(struct d_lexer *lexer)
{
	struct d_token *token = &lexer->token;
	size_t length = take_quoted(lexer);

	if (!length || length > sizeof(uint64_t))
		d_fail(lexer->script, token->at,
		       "single quotes hold one character; put a string in double quotes");
	token->kind = D_TOKEN_NUMBER;
	for (size_t i = 0; i < length; i++)
		token->value = token->value << 8 | (uint8_t)token->text[i];
	if (length == 1)
		token->value = (uint64_t)(int64_t)(int8_t)token->value;
	token->type = length > sizeof(int) ? D_LONG(lexer->script) : D_INT(lexer->script);
}

/* $1 is a number, a name or a quoted string if it looks like one. $$1 is always a string. */
static void take_macro(struct d_lexer *lexer)
{
	struct d_token *token = &lexer->token;
	bool is_text = lexer->next[1] == '$';
	const char *value = d_take_macro(lexer->script, &lexer->next, token->at);
	bool is_negative = *value == '-';

	token->text = value;
	if (!is_text && read_number(lexer, value + (is_negative || *value == '+'))) {
		token->value = is_negative ? -token->value : token->value;
		if (is_negative && !token->type->is_signed)
			token->type = D_LONG(lexer->script);
		return;
	}
	bool is_name = *value && !isdigit((unsigned char)*value) &&
		       !value[strspn(value, NAME_CHARACTERS)] && token->at[1] != '0';

	size_t length = strlen(value);

	if (!is_text && length > 1 && *value == '"' && value[length - 1] == '"')
		token->text = arena_copy_text(&lexer->script->arena, value + 1, length - 2);
	token->kind = is_name && !is_text ? D_TOKEN_NAME : D_TOKEN_TEXT;
}

static void take_operator(struct d_lexer *lexer)
{
	static const struct {
		const char *text;
		int kind;
	} long_ones[] = {
		{ "...", D_TOKEN_ELLIPSIS },
		{ "<<", D_SHIFT_LEFT },
		{ ">>", D_SHIFT_RIGHT },
		{ "<=", D_AT_MOST },
		{ ">=", D_AT_LEAST },
		{ "==", D_EQUAL },
		{ "!=", D_UNEQUAL },
		{ "&&", D_AND },
		{ "||", D_OR },
		{ "^^", D_XOR },
		{ "->", D_ARROW },
		{ "++", D_INCREMENT },
		{ "--", D_DECREMENT },
	};
	int kind = (unsigned char)*lexer->next;
	size_t length = 1;

	if (text_encoding_is_marked(
		    (struct span){ (const uint8_t *)lexer->next, strnlen(lexer->next, 2) }))
		d_fail(lexer->script, lexer->next,
		       "this file is UTF-16, which cpp cannot include; save it as UTF-8");
	if (!ispunct(kind) || kind == '#')
		d_fail(lexer->script, lexer->next, "this character is no part of D; %s",
		       kind == '#' ? "start a directive on its own line, and a comment with /*"
				   : "remove it, or replace it with plain ASCII");
	for (size_t i = 0; length == 1 && i < COUNT_OF(long_ones); i++) {
		if (text_starts_with(lexer->next, long_ones[i].text)) {
			kind = long_ones[i].kind;
			length = strlen(long_ones[i].text);
		}
	}
	lexer->next += length;
	lexer->token.kind = kind;
	if (*lexer->next == '=' && (kind == D_SHIFT_LEFT || kind == D_SHIFT_RIGHT ||
				    (length == 1 && strchr("+-*/%&|^", kind)))) {
		lexer->next++;
		lexer->token.kind = D_TOKEN_UPDATE;
		lexer->token.value = (uint64_t)kind;
	}
}

struct d_token d_advance(struct d_lexer *lexer)
{
	struct d_token left = lexer->token;

	lexer->last_end = lexer->next;
	lexer->next = d_skip_space(lexer->script, lexer->source, lexer->next, true);
	lexer->token = (struct d_token){ .at = lexer->next };
	char first = *lexer->next;

	if (isdigit((unsigned char)first)) {
		take_number(lexer);
	} else if (first == '@' || (first && strchr(NAME_CHARACTERS, first))) {
		lexer->token.kind = D_TOKEN_NAME;
		lexer->token.text = take_word(lexer, 1);
	} else if (first == '"') {
		lexer->token.kind = D_TOKEN_TEXT;
		take_quoted(lexer);
	} else if (first == '\'') {
		take_character(lexer);
	} else if (first == '$') {
		take_macro(lexer);
	} else if (first) {
		take_operator(lexer);
	}
	return left;
}

void d_lexer_init(struct d_lexer *lexer, struct d_script *script, struct d_source *source)
{
	*lexer = (struct d_lexer){ .script = script, .source = source, .next = source->text };
	d_advance(lexer);
}

struct d_token d_peek(const struct d_lexer *lexer, int distance)
{
	struct d_lexer ahead = *lexer;

	while (distance--)
		d_advance(&ahead);
	return ahead.token;
}

size_t d_description_length(const struct d_lexer *lexer)
{
	return strspn(lexer->token.at, DESCRIPTION_CHARACTERS);
}

struct d_description d_take_description(struct d_lexer *lexer)
{
	const char *at = lexer->token.at;
	size_t length = d_description_length(lexer);

	if (!length)
		d_unexpected(lexer, "a probe such as BEGIN or syscall::read:entry");
	lexer->next = at + length;
	d_advance(lexer);
	return (struct d_description){ at, d_expand_macros(lexer->script, at, length) };
}

bool d_accept(struct d_lexer *lexer, int kind)
{
	if (lexer->token.kind != kind)
		return false;
	d_advance(lexer);
	return true;
}

bool d_accept_word(struct d_lexer *lexer, const char *word)
{
	return d_at_word(lexer, word) && d_accept(lexer, D_TOKEN_NAME);
}

void d_unexpected(struct d_lexer *lexer, const char *expected)
{
	const char *at = lexer->token.at;

	if (lexer->token.kind == D_TOKEN_END)
		d_fail(lexer->script, lexer->last_end, "syntax error at the end; expected %s",
		       expected);
	d_fail(lexer->script, at, "syntax error near '%.*s'; expected %s", (int)(lexer->next - at),
	       at, expected);
}

void d_expect(struct d_lexer *lexer, char kind)
{
	if (!d_accept(lexer, kind))
		d_unexpected(lexer, d_format_text(lexer->script, "'%c'", kind));
}

const char *d_expect_name(struct d_lexer *lexer, const char *what)
{
	if (lexer->token.kind != D_TOKEN_NAME)
		d_unexpected(lexer, what);
	return d_advance(lexer).text;
}
