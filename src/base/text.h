/*
 * String helpers: escaping of untrusted text (symbols, paths, thread names), UTF-8, terminal
 * widths, prefixes and suffixes.
 */
#pragma once

#include <string.h>

#include "base/buffer.h"

static inline struct span span_of_text(const char *text)
{
	return (struct span){ (const uint8_t *)text, strlen(text) };
}

/*
 * Decodes the first character of `text`, which is not empty. Returns its length in bytes, or 0 if
 * the bytes are not UTF-8 or encode a surrogate.
 */
size_t text_decode_character(struct span text, uint32_t *character);
/* False for control characters, direction overrides and whatever XML forbids. */
bool text_is_printable_character(uint32_t character);

/*
 * Appends `text` as valid UTF-8 that is safe in a terminal and legal in XML. Each byte of a control
 * character, a direction override or an invalid sequence becomes `\xNN`.
 */
void text_append_printable(struct buffer *out, const char *text);
/* As text_append_printable(), but newlines and tabs stay. */
void text_append_printable_lines(struct buffer *out, const char *text);
/* Appends printable text with XML's special characters escaped. */
void text_append_xml(struct buffer *out, const char *printable);
/* Appends `text` as one word for a shell, quoted only if it has to be. */
void text_append_shell_word(struct buffer *out, const char *text);
/* Appends a size such as "12.3 KiB". */
void text_append_size(struct buffer *out, uint64_t bytes);
/* Appends `count` with its last `decimals` digits as a fraction, less trailing zeroes. */
void text_append_count(struct buffer *out, uint64_t count, unsigned decimals);
/* Appends one character as UTF-8. */
void text_append_code_point(struct buffer *out, uint32_t point);
void text_append_hex(struct buffer *out, struct span bytes);

/* The terminal columns that printable text takes. */
size_t text_width(const char *printable);
/* The length in bytes of the longest prefix that fits in `columns`. */
size_t text_prefix_length(const char *printable, size_t columns);
/* Word wrap: the length in bytes of the first line. It ends after a space if it can. */
size_t text_wrap_length(const char *printable, size_t columns);

bool text_starts_with(const char *text, const char *prefix);
bool span_starts_with(struct span bytes, const char *prefix);
/* The lists end with NULL. */
bool text_is_any(const char *text, const char *const *choices);
#define TEXT_IS_ANY(text, ...) text_is_any(text, (const char *const[]){ __VA_ARGS__, NULL })
bool text_starts_with_any(const char *text, const char *const *prefixes);
#define TEXT_STARTS_WITH_ANY(text, ...)                                                            \
	text_starts_with_any(text, (const char *const[]){ __VA_ARGS__, NULL })
bool text_contains_any(const char *text, const char *const *parts);
#define TEXT_CONTAINS_ANY(text, ...)                                                               \
	text_contains_any(text, (const char *const[]){ __VA_ARGS__, NULL })
bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *text_base_name(const char *path);
/* "" for one, else "s". */
const char *text_plural(uint64_t count);
