#include "dtrace/run/json.h"

#include <inttypes.h>

#include "base/text.h"
#include "dtrace/run/histogram.h"
#include "dtrace/types.h"

void d_json_text(struct buffer *out, struct span text)
{
	text_append_bytes_as_json(out, text);
}

static void append_frames(struct buffer *out, struct span frames)
{
	buffer_append_byte(out, '[');
	for (size_t start = 0, end = 0; end < frames.size; end++) {
		if (frames.data[end] != '\n')
			continue;
		buffer_append(out, ",", start > 0);
		d_json_text(out, (struct span){ frames.data + start, end - start });
		start = end + 1;
	}
	buffer_append_byte(out, ']');
}

void d_json_datum(struct buffer *out, const struct d_datum *datum)
{
	const struct d_type *type = datum->type;

	if (d_is_scalar(type) && type->is_signed) {
		buffer_format(out, "%" PRId64, (int64_t)datum->number);
	} else if (d_is_scalar(type)) {
		buffer_format(out, "%" PRIu64, datum->number);
	} else if (d_is_code(type) && type->form == D_FORM_FRAMES) {
		append_frames(out, datum->bytes);
	} else if (d_is_code(type) || type->kind == D_STRING) {
		d_json_text(out, datum->bytes);
	} else {
		buffer_append_text(out, "{\"hex\":\"");
		text_append_hex(out, datum->bytes);
		buffer_append_text(out, "\"}");
	}
}

void d_json_firing(struct buffer *out, const char *type, const struct d_record *record,
		   const struct d_probe *probe)
{
	static const char *const fields[D_PROBE_FIELD_COUNT] = { "provider", "module", "function",
								 "name" };

	buffer_format(out, "{\"type\":\"%s\",\"time\":%llu,\"cpu\":%u,\"id\":%u", type,
		      record->time, record->cpu, probe->id);
	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++) {
		buffer_format(out, ",\"%s\":", fields[i]);
		d_json_text(out, d_span_of(probe->names[i]));
	}
}

static void append_buckets(struct buffer *out, const struct d_table *table, const struct d_row *row)
{
	buffer_append_text(out, "\"buckets\":[");
	vector_each(bucket, &row->buckets) {
		int64_t least;
		int64_t most;

		d_bucket_bounds(table->aggregation, bucket->label, &least, &most);
		buffer_format(out,
			      "%s{\"min\":%" PRId64 ",\"max\":%" PRId64 ",\"count\":%" PRId64 "}",
			      bucket == row->buckets.items ? "" : ",", least, most,
			      bucket->count / table->divisor);
	}
	buffer_append_byte(out, ']');
}

void d_json_row(struct buffer *out, uint64_t time, const struct d_table *table,
		const struct d_row *row)
{
	const struct d_aggregation *aggregation = table->aggregation;

	buffer_format(out, "{\"type\":\"aggregation\",\"time\":%" PRIu64 ",\"name\":", time);
	d_json_text(out, d_span_of(aggregation->name));
	buffer_format(out, ",\"function\":\"%s\",\"keys\":[", aggregation->function_name);
	for (size_t i = 0; i < row->key_count; i++) {
		buffer_append(out, ",", i > 0);
		d_json_datum(out, &row->keys[i]);
	}
	buffer_append_text(out, "],");
	if (d_is_histogram(aggregation))
		append_buckets(out, table, row);
	else
		buffer_format(out, "\"value\":%" PRId64,
			      d_row_value(aggregation, row) / table->divisor);
	buffer_append_text(out, "}\n");
}
