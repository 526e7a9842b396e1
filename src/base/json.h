/* Writes JSON as it goes, and minds the commas. Set `out`; all zeroes does for the rest. */
#pragma once

#include "base/buffer.h"

struct json {
	struct buffer *out;
	bool needs_comma;
};

/* Each `key` is NULL in an array and at the top. `bracket` is one of "{[" or "}]". */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
void json_text(struct json *json, const char *key, const char *text);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
/* What is not finite becomes null. */
void json_real(struct json *json, const char *key, double value);
/* `value` with its last `decimals` digits as a fraction, exactly. */
void json_decimal(struct json *json, const char *key, uint64_t value, unsigned decimals);
void json_bool(struct json *json, const char *key, bool value);
/* `text` is JSON already. */
void json_literal(struct json *json, const char *key, const char *text);
