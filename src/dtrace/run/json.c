#include "dtrace/run/json.h"

#include "base/text.h"
#include "dtrace/run/histogram.h"
#include "dtrace/types.h"

/* `frames` has a line for each frame. */
static void add_frames(struct json *json, struct span frames)
{
	json_open(json, NULL, '[');
	for (size_t start = 0, end = 0; end < frames.size; end++) {
		if (frames.data[end] != '\n')
			continue;
		json_bytes(json, NULL, (struct span){ frames.data + start, end - start });
		start = end + 1;
	}
	json_close(json, ']');
}

static void add_memory(struct json *json, struct span bytes)
{
	LOCAL_BUFFER(hex);

	text_append_hex(&hex, bytes);
	json_open(json, NULL, '{');
	json_text(json, "hex", buffer_text(&hex));
	json_close(json, '}');
}

void d_json_value(struct json *json, const struct d_value *value)
{
	const struct d_type *type = value->type;

	if (d_is_scalar(type) && type->is_signed)
		json_signed(json, NULL, (int64_t)value->number);
	else if (d_is_scalar(type))
		json_unsigned(json, NULL, value->number);
	else if (d_is_stack_or_symbol(type) && type->form == D_FORM_FRAMES)
		add_frames(json, value->bytes);
	else if (d_is_stack_or_symbol(type) || type->kind == D_STRING)
		json_bytes(json, NULL, value->bytes);
	else
		add_memory(json, value->bytes);
}

static void add_array(struct json *json, const char *key, const struct d_value *items, size_t count)
{
	json_open(json, key, '[');
	for (size_t i = 0; i < count; i++)
		d_json_value(json, &items[i]);
	json_close(json, ']');
}

static void open_line(struct json *json, const char *type, uint64_t time)
{
	json_open(json, NULL, '{');
	json_text(json, "type", type);
	json_unsigned(json, "time", time);
}

static void close_line(struct json *json)
{
	json_close(json, '}');
	json_end_line(json);
}

static void add_probe(struct json *json, const struct d_record *record, const struct d_probe *probe)
{
	static const char *const fields[D_PROBE_FIELD_COUNT] = { "provider", "module", "function",
								 "name" };

	json_unsigned(json, "cpu", record->cpu);
	json_unsigned(json, "id", probe->id);
	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++)
		json_text(json, fields[i], probe->names[i]);
}

void d_json_open_firing(struct json *json, const struct d_record *record,
			const struct d_probe *probe)
{
	open_line(json, "probe", record->time);
	add_probe(json, record, probe);
	json_signed(json, "pid", record->pid);
	json_signed(json, "tid", record->tid);
	json_open(json, "output", '[');
}

void d_json_close_firing(struct json *json)
{
	json_close(json, ']');
	close_line(json);
}

void d_json_printf(struct json *json, struct span text, const struct d_value *arguments,
		   size_t count)
{
	json_open(json, NULL, '{');
	json_bytes(json, "text", text);
	add_array(json, "values", arguments, count);
	json_close(json, '}');
}

static void add_buckets(struct json *json, const struct d_table *table, const struct d_row *row)
{
	json_open(json, "buckets", '[');
	vector_each(bucket, &row->buckets) {
		int64_t least;
		int64_t most;

		d_bucket_bounds(table->aggregation, bucket->label, &least, &most);
		json_open(json, NULL, '{');
		json_signed(json, "min", least);
		json_signed(json, "max", most);
		json_signed(json, "count", bucket->count / table->divisor);
		json_close(json, '}');
	}
	json_close(json, ']');
}

void d_json_row(struct buffer *out, uint64_t time, const struct d_table *table,
		const struct d_row *row)
{
	const struct d_aggregation *aggregation = table->aggregation;
	struct json json = { .out = out };

	open_line(&json, "aggregation", time);
	json_text(&json, "name", aggregation->name);
	json_text(&json, "function", aggregation->function_name);
	add_array(&json, "keys", row->keys, row->key_count);
	if (d_is_histogram(aggregation))
		add_buckets(&json, table, row);
	else
		json_signed(&json, "value", d_row_value(aggregation, row) / table->divisor);
	close_line(&json);
}

void d_json_error(struct buffer *out, const struct d_record *record, const struct d_probe *probe,
		  const char *message)
{
	struct json json = { .out = out };

	open_line(&json, "error", record->time);
	add_probe(&json, record, probe);
	json_text(&json, "message", message);
	close_line(&json);
}

void d_json_drops(struct buffer *out, uint64_t time, const char *kind, uint64_t count)
{
	struct json json = { .out = out };

	open_line(&json, "drops", time);
	json_text(&json, "kind", kind);
	json_unsigned(&json, "count", count);
	close_line(&json);
}
