/*
 * The interpreter of --filter bytecode. It checks the bytecode as it runs, so any bytes are safe.
 */
#pragma once

#include <sonde/trace_abi.h>
#include <stdbool.h>

#define FILTER_DEPTH 16
#define NO_INDEX UINT64_MAX

/* The bytecode is postfix. Each PUSH is followed by an 8-byte operand and a terminated string. */
enum filter_operation {
	FILTER_PUSH_INTEGER,
	FILTER_PUSH_FLOAT,
	FILTER_PUSH_PATTERN,
	FILTER_PUSH_FIELD, /* with the element's index and the field's name */
	FILTER_NEGATE,
	FILTER_NOT,
	FILTER_INVERT,
	FILTER_SHIFT_LEFT,
	FILTER_SHIFT_RIGHT,
	FILTER_BIT_AND,
	FILTER_BIT_XOR,
	FILTER_BIT_OR,
	FILTER_LESS,
	FILTER_LESS_OR_EQUAL,
	FILTER_GREATER,
	FILTER_GREATER_OR_EQUAL,
	FILTER_EQUAL,
	FILTER_UNEQUAL,
	FILTER_AND,
	FILTER_OR,
};

enum filter_kind {
	FILTER_MISSING, /* no such field, so the event does not pass */
	FILTER_INVALID, /* does not pass either, unless && or || short-circuits past it */
	FILTER_INTEGER,
	FILTER_FLOAT,
	FILTER_TEXT,
	FILTER_PATTERN,
};

struct filter_value {
	enum filter_kind kind;
	union {
		int64_t integer;
		double real;
		size_t length;
	};
	const char *text;
};

typedef struct filter_value filter_lookup(const void *context, const char *name, uint64_t index);

bool filter_passes(const uint8_t *code, size_t size, filter_lookup *look_up, const void *context);
struct filter_value filter_find_field(const struct sonde_trace_field *fields,
				      const struct sonde_trace_value *values, const char *name,
				      uint64_t index);

static inline struct filter_value filter_integer(int64_t integer)
{
	return (struct filter_value){ FILTER_INTEGER, .integer = integer };
}

/* A string value that ends at a zero byte, or after `most` bytes. */
struct filter_value filter_text(const char *text, size_t most);

/* Glob matching: a star matches anything, and a backslash escapes the next character. */
bool pattern_matches(const char *pattern, const char *text, size_t length);
