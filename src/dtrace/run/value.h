/* A value on its way from a record or a key to the output. */
#pragma once

#include "dtrace/run/symbolize.h"

struct d_value {
	const struct d_type *type;
	uint64_t number;   /* if it is an integer or a pointer */
	struct span bytes; /* otherwise: its text, with no terminator, or its memory */
};

/* `start` is that of the record or the key. The datum borrows from it, or from the names. */
struct d_value d_value_decode(struct d_symbolizer *symbolizer, const struct d_field *field,
			      const uint8_t *start, struct d_user_stack stack);
int d_value_compare(const struct d_value *left, const struct d_value *right);

/* Whether it is the script's own text, and so no other process has chosen it. */
bool d_is_literal(const struct d_script *script, struct span text);
/* Other text has its control characters escaped, apart from newlines and tabs. */
void d_append_text(const struct d_script *script, struct buffer *out, struct span text);
