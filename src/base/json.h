/*
 * The streaming JSON writer, through which all of Sonde's JSON goes. It places the commas and
 * escapes the strings. It builds no tree, since an export may be larger than memory.
 */
#pragma once

#include "base/buffer.h"
#include "base/json_byte_mark.h"

/* Set `out`; the other members may start as zeroes. */
struct json {
	struct buffer *out;
	bool is_spaced; /* with ", " and " : ", as `perf stat --json` writes them */
	bool needs_comma;
	bool needs_newline;
};

/* Each `key` is NULL in an array and at the top level. `bracket` is one of "{[" or "}]". */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
void json_empty_array(struct json *json, const char *key);
/* Ends a top-level value with a newline, as JSON Lines has it. Another value may follow. */
void json_end_line(struct json *json);
/* Starts the next member or element on a new line. */
void json_break_line(struct json *json);

/*
 * A string that is safe in a terminal, and from which `bytes` can be recovered. UTF-8 stays the
 * same text. Any other byte becomes JSON_BYTE_MARK and two hex digits.
 */
void json_bytes(struct json *json, const char *key, struct span bytes);
void json_text(struct json *json, const char *key, const char *text);
void json_format_text(struct json *json, const char *key, const char *format, ...) PRINTF_LIKE(3);
/* An array of strings. `texts` ends with NULL. */
void json_texts(struct json *json, const char *key, const char *const *texts);
#define JSON_TEXTS(json, key, ...) json_texts(json, key, (const char *const[]){ __VA_ARGS__, NULL })

void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
/* `value` with its last `decimals` digits as a fraction, exactly. */
void json_decimal(struct json *json, const char *key, uint64_t value, unsigned decimals);
/* In these three, an infinity or a NaN becomes null. */
void json_real(struct json *json, const char *key, double value);
void json_real_fixed(struct json *json, const char *key, double value, int decimals);
void json_real_significant(struct json *json, const char *key, double value, int digits);

void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
/* `text` is a scalar constant that is JSON already, such as "-1". */
void json_literal(struct json *json, const char *key, const char *text);
