/* A typed D value, decoded from a record or an aggregation's key for printing. */
#pragma once

#include "dtrace/run/symbolize.h"

struct d_value {
	const struct d_type *type;
	uint64_t number;   /* if it is an integer or a pointer */
	struct span bytes; /* otherwise: its text, with no terminator, or its memory */
};

/*
 * `start` is that of the record or the key. The value borrows from there, or from the symbolizer.
 */
struct d_value d_value_decode(struct d_symbolizer *symbolizer, const struct d_field *field,
			      const uint8_t *start, struct d_user_stack stack);
int d_value_compare(const struct d_value *left, const struct d_value *right);

/* Whether the text is a string literal of the script, and so not chosen by a traced process. */
bool d_is_literal(const struct d_script *script, struct span text);
/*
 * Appends text. Unless it is a literal, control characters other than newlines and tabs are
 * escaped.
 */
void d_append_text(const struct d_script *script, struct buffer *out, struct span text);
