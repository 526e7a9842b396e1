#include "formats/ctf/operands.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdef"
#define MOST_HEX_DIGITS 16

/* A member's name, after those of the structures around it. */
struct path {
	const struct path *outer;
	const char *name;
};

struct lister {
	struct buffer *out;
	bool is_context;
	/* The model's fields, which are in the order of the members that they come from. */
	const struct profile *profile;
	const struct trace_event *converted;
	uint32_t next_field;
};

/* A list is made for every event, of pieces so short that calls would take most of the time. */
static inline void append_byte(struct buffer *out, uint8_t byte)
{
	if (out->size + 1 >= out->capacity)
		buffer_room(out, 1);
	out->data[out->size++] = (char)byte;
}

static void append_hex(struct buffer *out, char tag, uint64_t number)
{
	char *room = buffer_room(out, 1 + MOST_HEX_DIGITS);
	size_t digits = (size_t)(67 - __builtin_clzll(number | 1)) / 4;

	*room = tag;
	for (size_t i = digits; i; i--, number >>= 4)
		room[i] = HEX_DIGITS[number & 15];
	out->size += 1 + digits;
}

static void append_text(struct buffer *out, const char *text, size_t most)
{
	append_byte(out, 's');
	for (size_t i = 0; i < most && text[i]; i++) {
		uint8_t byte = (uint8_t)text[i];

		if (byte > ' ' && byte <= '~' && byte != '%' && byte != ',')
			append_byte(out, byte);
		else
			buffer_append(out,
				      (char[]){ '%', HEX_DIGITS[byte >> 4], HEX_DIGITS[byte & 15] },
				      3);
	}
}

static void append_item(struct buffer *out, const struct ctf_value *value)
{
	if (value->text)
		append_text(out, value->text, value->number);
	else if (value->type->kind >= CTF_ARRAY)
		append_byte(out, '[');
	else
		append_hex(out, value->type->kind == CTF_FLOAT ? 'f' : 'i', value->number);
}

static void append_path(struct buffer *out, const struct path *path)
{
	if (path->outer) {
		append_path(out, path->outer);
		append_byte(out, '.');
	}
	for (const char *at = path->name; *at; at++)
		append_byte(out, (uint8_t)*at);
}

static void begin_entry(struct lister *lister, const struct path *path)
{
	append_byte(lister->out, ' ');
	if (lister->is_context)
		append_byte(lister->out, '$');
	append_path(lister->out, path);
	append_byte(lister->out, '=');
}

static void list_value(struct lister *lister, const struct path *outer,
		       const struct ctf_value *value)
{
	struct path path = { outer, value->type->name };

	begin_entry(lister, &path);
	append_item(lister->out, value);
	if (value->text || value->type->kind < CTF_ARRAY)
		return;
	ctf_each_member(item, value) {
		append_byte(lister->out, ',');
		append_item(lister->out, item);
	}
	if (value->type->kind < CTF_STRUCT)
		return;
	ctf_each_member(member, value)
		list_value(lister, &path, member);
}

/* A view escapes some of the other bytes, which cannot be undone. */
static bool is_printable_ascii(const char *text, size_t most)
{
	for (size_t i = 0; i < most && text[i]; i++) {
		if ((uint8_t)text[i] < ' ' || (uint8_t)text[i] > '~')
			return false;
	}
	return true;
}

static bool is_exact(const struct ctf_value *member, enum value_kind kind,
		     const struct trace_value *value)
{
	if (member->text)
		return value->text == member->text &&
		       is_printable_ascii(member->text, member->number);
	if (member->type->kind == CTF_FLOAT)
		return kind == VALUE_FLOAT && value->number == member->number;
	return member->type->kind == CTF_INTEGER && kind < VALUE_FLOAT &&
	       value->number == member->number;
}

/* False if the model has no field for the member, or one that has lost something of it. */
static bool refer_to_field(struct lister *lister, const struct ctf_value *member)
{
	const struct profile *profile = lister->profile;
	const struct trace_class *class = trace_class_of(profile, lister->converted);
	uint32_t index = lister->next_field;

	if (index == class->field_count)
		return false;
	const struct trace_field *field = &profile->trace_fields.items[class->first_field + index];

	if (strcmp(profile_text(profile, field->name), member->type->name) != 0)
		return false;
	lister->next_field++;
	if (!is_exact(member, field->kind, &lister->converted->values[index]))
		return false;
	begin_entry(lister, &(struct path){ .name = member->type->name });
	append_hex(lister->out, '@', index);
	return true;
}

const char *ctf_list_operands(struct buffer *out, const struct ctf_event *event,
			      const struct profile *profile, const struct trace_event *converted)
{
	struct lister lister = { out, .profile = profile, .converted = converted };

	out->size = 0;
	for (int scope = CTF_FIELDS; scope >= CTF_PACKET_CONTEXT; scope--) {
		lister.is_context = scope != CTF_FIELDS;
		ctf_each_member(member, event->scopes[scope]) {
			if (!refer_to_field(&lister, member))
				list_value(&lister, NULL, member);
		}
	}
	return buffer_text(out);
}
