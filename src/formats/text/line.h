/* A slice of a line of text, and the scanning functions that the text formats' parsers share. */
#pragma once

#include <string.h>

#include "base/buffer.h"

/* Part of a line. It is not terminated. */
struct line {
	const char *text;
	size_t size;
};

/* Takes the first line off `text`. False at its end. */
bool line_take(struct span *text, struct line *line);

static inline bool is_blank(char character)
{
	return character == ' ' || character == '\t';
}

static inline bool is_digit(char character)
{
	return character >= '0' && character <= '9';
}

static inline struct line line_part(struct line line, size_t start, size_t end)
{
	return (struct line){ line.text + start, end - start };
}

static inline bool line_ends_in(struct line line, char character)
{
	return line.size && line.text[line.size - 1] == character;
}

/* These two are inline so that the length of a literal costs nothing. */
static inline bool line_starts_with(struct line line, const char *prefix)
{
	return line.size >= strlen(prefix) && !memcmp(line.text, prefix, strlen(prefix));
}

static inline bool line_is(struct line line, const char *text)
{
	return line.size == strlen(text) && line_starts_with(line, text);
}

struct line line_trim(struct line line);
bool line_ends_with(struct line line, const char *suffix);
/* The offset of `text`, or the line's size. */
size_t line_find(struct line line, const char *text);
/* Blank, or a comment. A line such as "#name;main 5" is a stack. */
bool line_is_comment(struct line line);
/* Takes the first word off `line`. It is empty at the end. */
struct line line_take_word(struct line *line);
bool line_parse_number(struct line word, unsigned base, uint64_t *value);
