#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "formats/ctf/text.h"

static void put_integer(struct buffer *out, const struct ctf_value *value)
{
	buffer_format(out, value->type->is_signed ? "%" PRId64 : "%" PRIu64, value->number);
}

static void put_enumeration(struct buffer *out, const struct ctf_value *value)
{
	const char *separator = "";

	buffer_append_text(out, "{\"value\":");
	put_integer(out, value);
	buffer_append_text(out, ",\"labels\":[");
	for (size_t i = 0; i < value->type->label_count; i++) {
		if (!ctf_label_applies(value, i))
			continue;
		buffer_append_text(out, separator);
		text_append_raw_as_json(out, value->type->labels[i].name, SIZE_MAX);
		separator = ",";
	}
	buffer_append_text(out, "]}");
}

static void put_value(const struct ctf_printer *printer, const struct ctf_value *value,
		      struct buffer *out);

/* The buffer ends with the opening bracket, or with an earlier part. */
static void put_parts(const struct ctf_printer *printer, const struct ctf_value *whole,
		      struct buffer *out)
{
	const struct ctf_value *part = whole + 1;

	for (uint64_t i = 0; i < whole->number; i++, part = ctf_value_after(part)) {
		const char *symbol = printer->name_address
					     ? printer->name_address(printer->context, part)
					     : NULL;

		if (!strchr("{[", out->data[out->size - 1]))
			buffer_append_byte(out, ',');
		if (whole->type->kind >= CTF_STRUCT)
			buffer_format(out, "\"%s\":", part->type->name);
		put_value(printer, part, out);
		if (symbol) {
			buffer_format(out, ",\"%s.symbol\":", part->type->name);
			text_append_json(out, symbol);
		}
	}
}

static void put_value(const struct ctf_printer *printer, const struct ctf_value *value,
		      struct buffer *out)
{
	bool is_object = value->type->kind >= CTF_STRUCT;

	if (value->text) {
		text_append_raw_as_json(out, value->text, value->number);
	} else if (value->type->kind >= CTF_ARRAY) {
		buffer_append_byte(out, is_object ? '{' : '[');
		put_parts(printer, value, out);
		buffer_append_byte(out, is_object ? '}' : ']');
	} else if (value->type->kind == CTF_FLOAT) {
		buffer_format(out, isfinite(value->real) ? "%.*g" : "\"%.*g\"",
			      value->type->size == 32 ? 9 : 17, value->real);
	} else if (value->type->is_enumeration) {
		put_enumeration(out, value);
	} else {
		put_integer(out, value);
	}
}

void ctf_print_json_value(const struct ctf_value *value, struct buffer *out)
{
	put_value(&(struct ctf_printer){ 0 }, value, out);
}

static void put_wall_time(const struct ctf_event *event, struct buffer *out)
{
	int64_t time;

	if (ctf_wall_time(event->trace, event->time, &time))
		buffer_format(out, ",\"wall_time\":%" PRId64, time);
	else
		buffer_append_text(out, ",\"wall_time\":null");
}

void ctf_print_json(const struct ctf_printer *printer, const struct ctf_event *event,
		    struct buffer *out)
{
	buffer_append_text(out, "{\"name\":");
	text_append_json(out, event->class->name);
	if (event->has_time)
		buffer_format(out, ",\"time\":%" PRId64, event->time);
	if (event->has_time && event->trace->clock_steps)
		put_wall_time(event, out);
	if (event->class->level >= 0)
		buffer_format(out, ",\"loglevel\":%" PRId64, event->class->level);
	buffer_append_text(out, ",\"host\":");
	text_append_json(out, event->trace->origin);
	buffer_append_text(out, ",\"context\":{");
	for (size_t i = CTF_PACKET_CONTEXT; i < CTF_SCOPE_COUNT; i++) {
		if (i == CTF_FIELDS)
			buffer_append_text(out, "},\"fields\":{");
		if (event->scopes[i])
			put_parts(printer, event->scopes[i], out);
	}
	buffer_append_text(out, "}}\n");
}
