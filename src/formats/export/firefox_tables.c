#include "formats/export/firefox_tables.h"

void firefox_add_cell(struct json *json, int64_t value)
{
	if (value == FIREFOX_NULL)
		json_null(json, NULL);
	else
		json_signed(json, NULL, value);
}

void firefox_repeat(struct json *json, const char *key, size_t count, const char *literal)
{
	json_open(json, key, '[');
	while (count--)
		json_literal(json, NULL, literal);
	json_close(json, ']');
}

void firefox_close_table(struct json *json, size_t count)
{
	json_unsigned(json, "length", count);
	json_close(json, '}');
}
