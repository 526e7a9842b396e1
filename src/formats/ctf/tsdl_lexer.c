#include "formats/ctf/tsdl_lexer.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define END ((struct ctf_token){ CTF_TOKEN_END, "the end", 0 })

void ctf_fail(struct ctf_tokens *tokens, const char *format, ...)
{
	size_t line = 1;
	va_list arguments;

	if (tokens->error)
		return;
	for (const char *at = tokens->start; at < tokens->rest; at++)
		line += *at == '\n';
	va_start(arguments, format);
	AUTO_FREE char *cause = string_vformat(format, arguments);

	va_end(arguments);
	tokens->error = error_create("line %zu: %s", line, cause);
	tokens->next = END;
}

static const char *past_blanks(const char *at)
{
	for (;;) {
		at += strspn(at, " \t\r\n\f\v");
		if (text_starts_with(at, "//"))
			at += strcspn(at, "\n");
		else if (text_starts_with(at, "/*") && strstr(at + 2, "*/"))
			at = strstr(at + 2, "*/") + 2;
		else
			return at;
	}
}

/* Steps over what follows a backslash. */
static char unescape(const char **at)
{
	static const char letters[] = "abfnrtv";
	const char *letter = strchr(letters, **at);
	bool is_hex = **at == 'x';
	size_t length = is_hex ? MIN(strspn(*at + 1, "0123456789abcdefABCDEF"), 2)
			       : MIN(strspn(*at, "01234567"), 3);
	char digits[4] = "";

	if (!length)
		return (*at)++, letter ? "\a\b\f\n\r\t\v"[letter - letters] : (*at)[-1];
	memcpy(digits, *at + is_hex, length);
	*at += is_hex + length;
	return (char)strtoul(digits, NULL, is_hex ? 16 : 8);
}

static struct ctf_token scan_string(struct ctf_tokens *tokens)
{
	char quote = *tokens->rest;
	const char *at = tokens->rest + 1;
	LOCAL_BUFFER(text);

	while (*at && *at != quote) {
		char next = *at++;

		buffer_append_byte(&text, (uint8_t)(next == '\\' && *at ? unescape(&at) : next));
	}
	if (!*at) {
		ctf_fail(tokens, "a string has no end");
		return END;
	}
	tokens->rest = at + 1;
	return (struct ctf_token){ CTF_TOKEN_STRING,
				   arena_copy_text(tokens->arena, buffer_text(&text), text.size),
				   0 };
}

static struct ctf_token scan(struct ctf_tokens *tokens)
{
	const char *start = tokens->rest = past_blanks(tokens->rest);
	struct ctf_token token = { .kind = CTF_TOKEN_MARK };
	char *end = (char *)start;

	if (!*start || tokens->error)
		return END;
	if (*start == '"' || *start == '\'')
		return scan_string(tokens);
	if (isdigit((unsigned char)start[*start == '-' || *start == '+'])) {
		token = (struct ctf_token){ CTF_TOKEN_NUMBER, .number = strtoull(start, &end, 0) };
		end += strspn(end, "uUlL");
	} else if (isalpha((unsigned char)*start) || *start == '_') {
		token.kind = CTF_TOKEN_WORD;
		while (isalnum((unsigned char)*end) || *end == '_' ||
		       (*end == '.' && end[1] != '.'))
			end++;
	} else {
		end += text_starts_with(start, "...") ? 3 : text_starts_with(start, ":=") ? 2 : 1;
	}
	tokens->rest = end;
	token.text = arena_copy_text(tokens->arena, start, (size_t)(end - start));
	return token;
}

struct ctf_token ctf_take(struct ctf_tokens *tokens)
{
	struct ctf_token taken = tokens->next;

	tokens->next = scan(tokens);
	return taken;
}

bool ctf_sees(const struct ctf_tokens *tokens, const char *text)
{
	return (tokens->next.kind == CTF_TOKEN_WORD || tokens->next.kind == CTF_TOKEN_MARK) &&
	       !strcmp(tokens->next.text, text);
}

bool ctf_accept(struct ctf_tokens *tokens, const char *text)
{
	bool sees = ctf_sees(tokens, text);

	if (sees)
		ctf_take(tokens);
	return sees;
}

void ctf_expect(struct ctf_tokens *tokens, const char *text)
{
	if (!ctf_accept(tokens, text))
		ctf_fail(tokens, "expected '%s', and found '%s'", text, tokens->next.text);
}

struct ctf_token ctf_expect_kind(struct ctf_tokens *tokens, enum ctf_token_kind kind)
{
	if (tokens->next.kind != kind)
		ctf_fail(tokens, "expected a %s, and found '%s'",
			 kind == CTF_TOKEN_NUMBER ? "number" : "name", tokens->next.text);
	return ctf_take(tokens);
}
