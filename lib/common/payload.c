#include "common/payload.h"

/* Another thread may be changing the string, so its length is measured in the copy. */
uint8_t *payload_put_long_string(uint8_t *at, uint8_t *limit, const char *text)
{
	if (at >= limit)
		return limit + 1;
	size_t length = strnlen(text, (size_t)(limit - at));

	memcpy(at, text, length);
	at[length] = '\0';
	return at + strlen((const char *)at) + 1;
}

uint8_t *payload_put_items(uint8_t *at, uint8_t *limit, const struct sonde_trace_field *field,
			   const struct sonde_trace_value *value)
{
	uint64_t count = payload_item_count(field, value);
	uint64_t size = count * field->size;
	uint64_t given = value->data ? size : 0;

	if (field->length_size + size > (uint64_t)(limit - at))
		return limit + 1;
	memcpy(at, &count, sizeof(count));
	at += field->length_size;
	if (given && field->flags & SONDE_FLAG_TEXT && field->size == 1)
		given = strnlen(value->data, size);
	if (given)
		memcpy(at, value->data, given);
	memset(at + given, 0, size - given);
	return at + size;
}

uint64_t payload_size(const struct sonde_trace_field *field, const struct sonde_trace_value *value)
{
	uint64_t size = 0;

	for (; field->kind; field++, value++) {
		if (field->flags & SONDE_FLAG_UNWRITTEN)
			continue;
		if (field->kind <= SONDE_KIND_FLOAT)
			size += field->size;
		else if (field->kind == SONDE_KIND_STRING)
			size += strlen(payload_string(value)) + 1;
		else
			size += field->length_size + payload_item_count(field, value) * field->size;
	}
	return size;
}
