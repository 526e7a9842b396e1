#include "base/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

static struct buffer *start_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		buffer_append_byte(json->out, ',');
	json->needs_comma = true;
	if (key) {
		text_append_json(json->out, key);
		buffer_append_byte(json->out, ':');
	}
	return json->out;
}

void json_open(struct json *json, const char *key, char bracket)
{
	buffer_append_byte(start_value(json, key), (uint8_t)bracket);
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	buffer_append_byte(json->out, (uint8_t)bracket);
	json->needs_comma = true;
}

void json_text(struct json *json, const char *key, const char *text)
{
	text_append_json(start_value(json, key), text);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	buffer_format(start_value(json, key), "%" PRIu64, value);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
	buffer_format(start_value(json, key), "%" PRId64, value);
}

void json_real(struct json *json, const char *key, double value)
{
	if (!isfinite(value))
		json_literal(json, key, "null");
	else
		buffer_format(start_value(json, key), fabs(value) < 1e15 ? "%.15g" : "%.17g",
			      value);
}

void json_decimal(struct json *json, const char *key, uint64_t value, unsigned decimals)
{
	text_append_count(start_value(json, key), value, decimals);
}

void json_bool(struct json *json, const char *key, bool value)
{
	json_literal(json, key, value ? "true" : "false");
}

void json_literal(struct json *json, const char *key, const char *text)
{
	buffer_append_text(start_value(json, key), text);
}
