/* The JSON Lines of `sonde dtrace --json`. docs/reference/dtrace.md has the form of each line. */
#pragma once

#include "base/json.h"
#include "dtrace/run/aggregations.h"

/* An element of an array. */
void d_json_value(struct json *json, const struct d_value *value);
/* Starts a probe's line. The caller adds its outputs, and then calls d_json_close_firing(). */
void d_json_open_firing(struct json *json, const struct d_record *record,
			const struct d_probe *probe);
void d_json_close_firing(struct json *json);
/* One output: the text that a printf() made, and its arguments. */
void d_json_printf(struct json *json, struct span text, const struct d_value *arguments,
		   size_t count);

/* Each of these writes a whole line. */
void d_json_row(struct buffer *out, uint64_t time, const struct d_table *table,
		const struct d_row *row);
void d_json_error(struct buffer *out, const struct d_record *record, const struct d_probe *probe,
		  const char *message);
void d_json_drops(struct buffer *out, uint64_t time, const char *kind, uint64_t count);
