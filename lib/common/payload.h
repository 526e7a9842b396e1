/* Serializes an event's payload: its fields in order, with no padding, as in a chunk and in CTF. */
#pragma once

#include <sonde/trace_abi.h>
#include <string.h>

/* payload_put() may scribble this far past its limit. */
#define PAYLOAD_SLACK 32
#define SHORT_STRING 16

static inline const char *payload_string(const struct sonde_trace_value *value)
{
	return value->data ? value->data : "(null)";
}

static inline uint64_t payload_item_count(const struct sonde_trace_field *field,
					  const struct sonde_trace_value *value)
{
	uint64_t count = field->kind == SONDE_KIND_ARRAY ? field->count : value->number;

	return count < UINT32_MAX ? count : UINT32_MAX;
}

/* Each returns the end of what it wrote, which is past the limit if there was no room. */
uint8_t *payload_put_long_string(uint8_t *at, uint8_t *limit, const char *text);
uint8_t *payload_put_items(uint8_t *at, uint8_t *limit, const struct sonde_trace_field *field,
			   const struct sonde_trace_value *value);

static inline uint8_t *payload_put_string(uint8_t *at, uint8_t *limit, const char *text)
{
#pragma GCC unroll 16
	for (size_t i = 0; i < SHORT_STRING; i++) {
		at[i] = (uint8_t)text[i];
		if (!at[i])
			return at + i + 1;
	}
	return payload_put_long_string(at + SHORT_STRING, limit, text + SHORT_STRING);
}

static inline __attribute__((always_inline)) uint8_t *
payload_put(uint8_t *at, uint8_t *limit, const struct sonde_trace_field *field,
	    const struct sonde_trace_value *value)
{
	for (; field->kind && at <= limit; field++, value++) {
		size_t size = field->size;

		if (field->flags & SONDE_FLAG_UNWRITTEN)
			continue;
		if (field->kind <= SONDE_KIND_FLOAT) {
			memcpy(at, &value->number, sizeof(value->number));
			at += size < sizeof(value->number) ? size : sizeof(value->number);
		} else if (field->kind == SONDE_KIND_STRING) {
			at = payload_put_string(at, limit, payload_string(value));
		} else {
			at = payload_put_items(at, limit, field, value);
		}
	}
	return at;
}

uint64_t payload_size(const struct sonde_trace_field *field, const struct sonde_trace_value *value);
