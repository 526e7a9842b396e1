#include "formats/ctf/json.h"

#include <math.h>

#include "base/json.h"
#include "base/text.h"

/* The significant digits with which a value reads back as the same bits. */
#define FLOAT_DIGITS 9
#define DOUBLE_DIGITS 17

static const struct ctf_printer without_symbols;

static void add_integer(struct json *json, const char *key, const struct ctf_value *value)
{
	if (value->type->is_signed)
		json_signed(json, key, (int64_t)value->number);
	else
		json_unsigned(json, key, value->number);
}

/* JSON has no number for an infinity or a NaN, so those are strings. */
static void add_float(struct json *json, const char *key, const struct ctf_value *value)
{
	if (isfinite(value->real))
		json_real_significant(json, key, value->real,
				      value->type->size == 32 ? FLOAT_DIGITS : DOUBLE_DIGITS);
	else
		json_format_text(json, key, "%g", value->real);
}

/* An array or a sequence of characters ends at its first NUL. */
static void add_string(struct json *json, const char *key, const struct ctf_value *value)
{
	size_t length = value->number ? strnlen(value->text, MIN(value->number, PTRDIFF_MAX)) : 0;

	json_bytes(json, key, (struct span){ (const uint8_t *)value->text, length });
}

static void add_enumeration(struct json *json, const char *key, const struct ctf_value *value)
{
	json_open(json, key, '{');
	add_integer(json, "value", value);
	json_open(json, "labels", '[');
	for (size_t i = 0; i < value->type->label_count; i++) {
		if (ctf_label_applies(value, i))
			json_text(json, NULL, value->type->labels[i].name);
	}
	json_close(json, ']');
	json_close(json, '}');
}

static void add_value(struct json *json, const char *key, const struct ctf_printer *printer,
		      const struct ctf_value *value);

static const char *symbol_of(const struct ctf_printer *printer, const struct ctf_value *value)
{
	return printer->name_address(printer->context, value);
}

static bool has_symbol_in_array(const struct ctf_printer *printer, const struct ctf_value *array)
{
	const struct ctf_value *item = array + 1;

	if (array->text || (array->type->kind != CTF_ARRAY && array->type->kind != CTF_SEQUENCE))
		return false;
	for (uint64_t i = 0; i < array->number; i++, item = ctf_value_after(item)) {
		if (symbol_of(printer, item) || has_symbol_in_array(printer, item))
			return true;
	}
	return false;
}

/* An array's symbols are an array of the same shape, with null for an address that has none. */
static void add_symbol(struct json *json, const char *key, const struct ctf_printer *printer,
		       const struct ctf_value *value)
{
	const struct ctf_value *item = value + 1;
	const char *symbol = symbol_of(printer, value);

	if (symbol) {
		json_text(json, key, symbol);
	} else if (has_symbol_in_array(printer, value)) {
		json_open(json, key, '[');
		for (uint64_t i = 0; i < value->number; i++, item = ctf_value_after(item))
			add_symbol(json, NULL, printer, item);
		json_close(json, ']');
	} else if (!key) {
		json_null(json, NULL);
	}
}

static void add_member(struct json *json, const char *key, const struct ctf_printer *printer,
		       const struct ctf_value *member)
{
	add_value(json, key, printer, member);
	if (!key || !printer->name_address ||
	    !(symbol_of(printer, member) || has_symbol_in_array(printer, member)))
		return;
	LOCAL_BUFFER(symbol_key);

	buffer_append_text(&symbol_key, key);
	buffer_append_text(&symbol_key, ".symbol");
	add_symbol(json, buffer_text(&symbol_key), printer, member);
}

/* Adds to the object or array that is open. */
static void add_members(struct json *json, const struct ctf_printer *printer,
			const struct ctf_value *whole)
{
	const struct ctf_value *member = whole + 1;
	bool is_object = whole->type->kind >= CTF_STRUCT;

	for (uint64_t i = 0; i < whole->number; i++, member = ctf_value_after(member))
		add_member(json, is_object ? member->type->name : NULL, printer, member);
}

static void add_value(struct json *json, const char *key, const struct ctf_printer *printer,
		      const struct ctf_value *value)
{
	bool is_object = value->type->kind >= CTF_STRUCT;

	if (value->text) {
		add_string(json, key, value);
	} else if (value->type->kind >= CTF_ARRAY) {
		json_open(json, key, is_object ? '{' : '[');
		add_members(json, printer, value);
		json_close(json, is_object ? '}' : ']');
	} else if (value->type->kind == CTF_FLOAT) {
		add_float(json, key, value);
	} else if (value->type->is_enumeration) {
		add_enumeration(json, key, value);
	} else {
		add_integer(json, key, value);
	}
}

void ctf_print_json_value(const struct ctf_value *value, struct buffer *out)
{
	add_value(&(struct json){ .out = out }, NULL, &without_symbols, value);
}

static bool is_shadowed(const struct ctf_event *event, size_t scope, size_t last, const char *name)
{
	while (scope++ < last) {
		if (ctf_value_member(event->scopes[scope], name))
			return true;
	}
	return false;
}

/* A name that a later scope has too is given in full, as TSDL writes it. */
static void add_shadowed(struct json *json, size_t scope, const struct ctf_printer *printer,
			 const struct ctf_value *member)
{
	AUTO_FREE char *key =
		string_format("stream.%s.context.%s",
			      scope == CTF_PACKET_CONTEXT ? "packet" : "event", member->type->name);

	add_member(json, key, printer, member);
}

/* One object for the members of the event's scopes from `first` to `last`. */
static void add_scopes(struct json *json, const char *key, const struct ctf_printer *printer,
		       const struct ctf_event *event, size_t first, size_t last)
{
	json_open(json, key, '{');
	for (size_t i = first; i <= last; i++) {
		ctf_each_member(member, event->scopes[i]) {
			if (is_shadowed(event, i, last, member->type->name))
				add_shadowed(json, i, printer, member);
			else
				add_member(json, member->type->name, printer, member);
		}
	}
	json_close(json, '}');
}

static void add_wall_time(struct json *json, const struct ctf_event *event)
{
	int64_t time;

	if (ctf_wall_time(event->trace, event->time, &time))
		json_signed(json, "wall_time", time);
	else
		json_null(json, "wall_time");
}

void ctf_print_json(const struct ctf_printer *printer, const struct ctf_event *event,
		    struct buffer *out)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	json_text(&json, "name", event->class->name);
	if (event->has_time)
		json_signed(&json, "time", event->time);
	if (event->has_time && event->trace->clock_steps)
		add_wall_time(&json, event);
	if (event->class->level >= 0)
		json_signed(&json, "loglevel", event->class->level);
	json_text(&json, "host", event->trace->origin);
	add_scopes(&json, "context", printer, event, CTF_PACKET_CONTEXT, CTF_FIELDS - 1);
	add_scopes(&json, "fields", printer, event, CTF_FIELDS, CTF_FIELDS);
	json_close(&json, '}');
	json_end_line(&json);
}

const char *ctf_loss_name(const struct ctf_loss *loss)
{
	return loss->is_of_packets ? "sonde:discarded_packets" : "sonde:discarded_events";
}

static void add_time(struct json *json, const char *key, int64_t time)
{
	if (time == CTF_NO_TIME)
		json_null(json, key);
	else
		json_signed(json, key, time);
}

void ctf_print_json_loss(const struct ctf_loss *loss, struct buffer *out)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	json_text(&json, "name", ctf_loss_name(loss));
	if (loss->event->has_time)
		add_time(&json, "time", loss->event->time);
	json_text(&json, "host", loss->file->trace->origin);
	add_scopes(&json, "context", &without_symbols, loss->event, CTF_PACKET_CONTEXT,
		   CTF_PACKET_CONTEXT);
	json_open(&json, "fields", '{');
	json_unsigned(&json, "count", loss->count);
	add_time(&json, "begin", loss->begin);
	add_time(&json, "end", loss->end);
	json_text(&json, "stream", loss->file->path);
	json_close(&json, '}');
	json_close(&json, '}');
	json_end_line(&json);
}
