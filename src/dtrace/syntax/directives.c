#include "dtrace/syntax/directives.h"

#include <ctype.h>

#include "base/text.h"
#include "dtrace/syntax/lexer.h"
#include "dtrace/syntax/macros.h"

#define BLANKS " \t\r"

struct directive {
	struct d_script *script;
	const char *word_start;
	const char *next;
	const char *end;
};

/* Returns "" at the directive's end. */
static const char *take_word(struct directive *directive)
{
	const char *start = MIN(directive->next + strspn(directive->next, BLANKS), directive->end);

	directive->word_start = start;
	directive->next = MIN(start + strcspn(start, BLANKS), directive->end);
	if (text_starts_with(start, "//"))
		directive->next = directive->end = start;
	return arena_copy_text(&directive->script->arena, start, (size_t)(directive->next - start));
}

static void apply_option(struct directive *directive)
{
	struct d_script *script = directive->script;
	size_t length = strlen(take_word(directive));
	const char *at = directive->word_start;

	if (!length || *take_word(directive))
		d_fail(script, at,
		       "this pragma takes one word; write NAME or NAME=VALUE, with no spaces");
	length -= at[length - 1] == ';';
	d_fail_with(script, at,
		    d_options_set(&script->options, d_expand_macros(script, at, length), false));
}

/* Sonde keeps no versions or stability levels, so these are only checked for their form. */
static void skip_annotation(struct directive *directive, const char *name)
{
	const char *at = directive->word_start;
	size_t length = strlen(take_word(directive));

	if (!length || !*take_word(directive))
		d_fail(directive->script, at,
		       "#pragma D %s takes a value and a name; complete it, or "
		       "leave it out",
		       name);
}

static void apply_pragma(struct directive *directive)
{
	const char *word = take_word(directive);

	if (!*word)
		d_fail(directive->script, directive->word_start,
		       "this pragma is empty; write #pragma D option NAME");
	if (strcmp(word, "D") != 0)
		return;
	word = take_word(directive);
	if (!strcmp(word, "option"))
		apply_option(directive);
	else if (!strcmp(word, "error"))
		d_fail(directive->script, directive->word_start,
		       "the script stops itself here; see its message on that line");
	else if (TEXT_IS_ANY(word, "attributes", "binding", "depends_on"))
		skip_annotation(directive, word);
	else if (!TEXT_IS_ANY(word, "ident", "line"))
		d_fail(directive->script, directive->word_start,
		       "there is no #pragma D %s; write #pragma D option NAME", word);
}

static void apply(struct d_script *script, const char *text)
{
	struct directive directive = { script, text, text + 1, d_directive_end(text) };
	const char *word = take_word(&directive);

	if (!strcmp(word, "pragma"))
		apply_pragma(&directive);
	else if (*word && *word != '!' && !isdigit((unsigned char)*word) &&
		 !TEXT_IS_ANY(word, "ident", "line"))
		d_fail(script, text, "#%s is not a directive of D; %s", word,
		       TEXT_STARTS_WITH_ANY(word, "include", "define", "if", "undef")
			       ? "add -C to run the C preprocessor"
			       : "write comments between /* and */");
}

static const char *skip_quoted(const char *text)
{
	char quote = *text++;

	while (*text && *text != quote && *text != '\n')
		text += 1 + (*text == '\\' && text[1]);
	return text + (*text == quote);
}

void d_apply_directives(struct d_script *script, const struct d_source *source)
{
	for (const char *text = source->text;
	     *(text = d_skip_space(script, source, text, false));) {
		if (d_starts_directive(source, text)) {
			apply(script, text);
			text = d_directive_end(text);
		} else {
			text = *text == '"' || *text == '\'' ? skip_quoted(text) : text + 1;
		}
	}
}
