#include "trace/filter_compiler.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "common/filter.h"

#define DEEPEST_NESTING 100

struct compiler {
	const char *rest;
	struct buffer *code;
	unsigned depth; /* of the interpreter's stack at this point */
	unsigned nesting;
	const char *fault;
};

/*
 * Longer operators come first. Unlike in C, bitwise operators bind more tightly than comparisons.
 */
static const struct {
	const char *text;
	enum filter_operation operation;
	int precedence;
} operators[] = {
	{ "||", FILTER_OR, 1 },
	{ "&&", FILTER_AND, 2 },
	{ "==", FILTER_EQUAL, 3 },
	{ "!=", FILTER_UNEQUAL, 3 },
	{ "<<", FILTER_SHIFT_LEFT, 8 },
	{ ">>", FILTER_SHIFT_RIGHT, 8 },
	{ "<=", FILTER_LESS_OR_EQUAL, 4 },
	{ ">=", FILTER_GREATER_OR_EQUAL, 4 },
	{ "<", FILTER_LESS, 4 },
	{ ">", FILTER_GREATER, 4 },
	{ "|", FILTER_BIT_OR, 5 },
	{ "^", FILTER_BIT_XOR, 6 },
	{ "&", FILTER_BIT_AND, 7 },
};

static void fail(struct compiler *compiler, const char *fault)
{
	compiler->fault = compiler->fault ? compiler->fault : fault;
}

static bool accept(struct compiler *compiler, const char *text)
{
	compiler->rest += strspn(compiler->rest, " \t\r\n");
	if (compiler->fault || !text_starts_with(compiler->rest, text))
		return false;
	compiler->rest += strlen(text);
	return true;
}

static void push(struct compiler *compiler, enum filter_operation operation, const void *word,
		 const char *text)
{
	if (++compiler->depth > FILTER_DEPTH)
		fail(compiler, "it is nested too deeply");
	buffer_append_byte(compiler->code, operation);
	buffer_append(compiler->code, word, sizeof(uint64_t));
	buffer_append(compiler->code, text, strlen(text) + 1);
}

/* number: as in C */
static void compile_number(struct compiler *compiler)
{
	char *integer_end;
	char *real_end;
	uint64_t integer = strtoull(compiler->rest, &integer_end, 0);
	double real = strtod(compiler->rest, &real_end);

	if (real_end > integer_end)
		push(compiler, FILTER_PUSH_FLOAT, &real, "");
	else
		push(compiler, FILTER_PUSH_INTEGER, &integer, "");
	compiler->rest =
		real_end > integer_end ? real_end : integer_end + strspn(integer_end, "uUlL");
}

/* string: '"' ... '"', in which a star matches anything */
static void compile_string(struct compiler *compiler)
{
	const char *at = compiler->rest;
	LOCAL_BUFFER(pattern);

	for (; *at && *at != '"'; at++) {
		if (*at == '\\' && (at[1] == 'n' || at[1] == 't'))
			buffer_append_byte(&pattern, *++at == 'n' ? '\n' : '\t');
		else if (*at == '\\' && at[1])
			buffer_append(&pattern, at++, 2);
		else
			buffer_append(&pattern, at, 1);
	}
	if (!*at)
		fail(compiler, "a string has no end");
	compiler->rest = at + (*at == '"');
	push(compiler, FILTER_PUSH_PATTERN, &(uint64_t){ 0 }, buffer_text(&pattern));
}

/* field: ["$ctx."] NAME ["[" NUMBER "]"] */
static void compile_field(struct compiler *compiler)
{
	uint64_t index = NO_INDEX;
	LOCAL_BUFFER(name);

	if (accept(compiler, "$ctx."))
		buffer_append_byte(&name, '$');
	if (!isalpha((unsigned char)*compiler->rest) && *compiler->rest != '_')
		fail(compiler,
		     "expected a field, $ctx.NAME, a number or a string in double quotes");
	while (!compiler->fault && (isalnum((unsigned char)*compiler->rest) ||
				    *compiler->rest == '_' || *compiler->rest == '.'))
		buffer_append(&name, compiler->rest++, 1);
	if (accept(compiler, "[")) {
		const char *start = compiler->rest;

		index = strtoull(start, (char **)&compiler->rest, 0);
		if (compiler->rest == start || index > UINT32_MAX || !accept(compiler, "]"))
			fail(compiler, "an index must be a number in brackets");
	}
	push(compiler, FILTER_PUSH_FIELD, &index, buffer_text(&name));
}

static void compile_expression(struct compiler *compiler, int least_precedence);

/* operand: ("-" | "+" | "!" | "~") operand | "(" expression ")" | number | string | field */
static void compile_operand(struct compiler *compiler)
{
	if (++compiler->nesting > DEEPEST_NESTING)
		fail(compiler, "it is nested too deeply");
	if (accept(compiler, "-") || accept(compiler, "!") || accept(compiler, "~") ||
	    accept(compiler, "+")) {
		char sign = compiler->rest[-1];

		compile_operand(compiler);
		if (sign != '+')
			buffer_append_byte(compiler->code, sign == '-'	 ? FILTER_NEGATE
							   : sign == '!' ? FILTER_NOT
									 : FILTER_INVERT);
	} else if (accept(compiler, "(")) {
		compile_expression(compiler, 0);
		if (!accept(compiler, ")"))
			fail(compiler, "expected ')'");
	} else if (accept(compiler, "\"")) {
		compile_string(compiler);
	} else if (isdigit((unsigned char)compiler->rest[*compiler->rest == '.'])) {
		compile_number(compiler);
	} else if (!compiler->fault) {
		compile_field(compiler);
	}
	compiler->nesting--;
}

/* expression: operand (OPERATOR operand)... */
static void compile_expression(struct compiler *compiler, int least_precedence)
{
	compile_operand(compiler);
	while (accept(compiler, "")) {
		size_t i = 0;

		while (i < COUNT_OF(operators) &&
		       !text_starts_with(compiler->rest, operators[i].text))
			i++;
		if (i == COUNT_OF(operators) || operators[i].precedence < least_precedence)
			return;
		accept(compiler, operators[i].text);
		compile_expression(compiler, operators[i].precedence + 1);
		buffer_append_byte(compiler->code, operators[i].operation);
		compiler->depth--;
	}
}

struct error *filter_compile(const char *text, struct buffer *code)
{
	struct compiler compiler = { text, .code = code };

	if (!*text)
		return NULL;
	compile_expression(&compiler, 0);
	if (*compiler.rest)
		fail(&compiler, strchr("+-*/%", *compiler.rest)
					? "a filter has no arithmetic"
					: "expected an operator such as == or &&");
	return compiler.fault ? error_usage("the filter '%s' is wrong at column %td; %s", text,
					    compiler.rest - text + 1, compiler.fault)
			      : NULL;
}
