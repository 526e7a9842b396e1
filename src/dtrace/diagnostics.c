/* Reports a compile error with its source line and a caret, and jumps out of the compiler. */
#include <ctype.h>
#include <stdio.h>

#include "base/message.h"
#include "base/text.h"
#include "dtrace/script.h"

/* How much of a long line is shown on each side of the caret. */
#define CONTEXT_SIZE 100

struct position {
	const struct d_source *source;
	struct span file; /* as the preprocessor named it; else empty */
	unsigned long line;
	const char *line_start;
};

static const struct d_source *source_holding(const struct d_script *script, const char *at)
{
	vector_each(source, &script->sources) {
		if ((uintptr_t)at - (uintptr_t)(*source)->text <= strlen((*source)->text))
			return *source;
	}
	return &script->prelude;
}

/* Applies a line marker of cpp's, such as `# 12 "file.h"`. */
static void follow_marker(struct position *position, const char *line)
{
	char *rest;

	if (!text_starts_with(line, "# ") || !isdigit((unsigned char)line[2]))
		return;
	position->line = strtoul(line + 2, &rest, 10) - 1;
	if (text_starts_with(rest, " \""))
		position->file =
			(struct span){ (const uint8_t *)rest + 2, strcspn(rest + 2, "\"\n") };
	if (text_starts_with(rest, " \"<stdin>\""))
		position->file.size = 0;
}

static struct position locate(const struct d_script *script, const char *at)
{
	struct position position = { source_holding(script, at), .line = 1 };
	const char *line = position.source->text;

	/* The end of a file is shown on its last line. */
	for (const char *end; (end = strchr(line, '\n')) && end < at && end[1]; line = end + 1) {
		follow_marker(&position, line);
		position.line++;
	}
	position.line_start = line;
	return position;
}

void d_describe_position(const struct d_script *script, const char *at, struct buffer *text)
{
	struct position position = locate(script, at);

	if (position.file.size)
		buffer_append(text, position.file.data, position.file.size);
	else if (position.source->path)
		buffer_append_text(text, position.source->path);
	buffer_format(text, position.file.size || position.source->path ? ":%lu" : "line %lu",
		      position.line);
}

static void append_excerpt(struct buffer *out, const char *start, const char *end)
{
	AUTO_FREE char *text = string_format("%.*s", (int)(end - start), start);

	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	text_append_printable(out, text);
}

static void show_line(const struct d_script *script, const char *at, const char *cause)
{
	struct position position = locate(script, at);
	const char *start = position.line_start;
	const char *end = start + strcspn(start, "\r\n");
	LOCAL_BUFFER(where);
	LOCAL_BUFFER(excerpt);

	at = MIN(at, end);
	d_describe_position(script, at, &where);
	message("failed to compile %s: %s:%td: %s", position.source->title, buffer_text(&where),
		at - start + 1, cause);
	append_excerpt(&excerpt, at - MIN(at - start, CONTEXT_SIZE), at);
	int column = (int)text_width(buffer_text(&excerpt));

	append_excerpt(&excerpt, at, at + MIN(end - at, CONTEXT_SIZE));
	fprintf(stderr, "%5lu | %s\n      | %*s^\n", position.line, buffer_text(&excerpt), column,
		"");
}

static void show(const struct d_script *script, const char *at, struct error *error)
{
	char *fix = NULL;
	LOCAL_BUFFER(text);

	for (char *next = error->message; (next = strstr(next, "; ")); next++)
		fix = next;
	if (fix)
		*fix = '\0';
	show_line(script, at, error->message);
	text_append_printable(&text, fix ? fix + 2 : "");
	if (fix)
		fprintf(stderr, "      = %s\n", buffer_text(&text));
	error->was_shown = true;
}

static _Noreturn void escape(struct d_script *script, const char *at, struct error *error)
{
	if (at)
		show(script, at, error);
	script->error = error;
	longjmp(script->escape, 1);
}

void d_fail_with(struct d_script *script, const char *at, struct error *error)
{
	if (error)
		escape(script, at, error);
}

void d_fail(struct d_script *script, const char *at, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = string_vformat(format, arguments);
	va_end(arguments);
	struct error *error = error_create("%s", text);

	free(text);
	escape(script, at, error);
}
