/* Output as JSON lines. docs/reference/dtrace.md has the form of each. */
#pragma once

#include "dtrace/run/aggregations.h"

void d_json_text(struct buffer *out, struct span text);
void d_json_datum(struct buffer *out, const struct d_datum *datum);
/* Opens an object with its type and what is known of the firing, and leaves it open. */
void d_json_firing(struct buffer *out, const char *type, const struct d_record *record,
		   const struct d_probe *probe);
/* A whole line. */
void d_json_row(struct buffer *out, uint64_t time, const struct d_table *table,
		const struct d_row *row);
