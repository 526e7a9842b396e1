#include "formats/ctf/operands.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdef"
#define MOST_HEX_DIGITS 16
#define CONTINUES 0x80
#define NO_FIELD UINT32_MAX

/* Where the page finds an operand. */
enum storage {
	IN_LIST,
	IN_VALUES,
	IN_FIELD,
};

struct ctf_operand {
	const struct ctf_type *type;
	uint64_t constant; /* if IN_LIST: the number, the count of items, or the id of the text */
	uint32_t index;	   /* of the operand value, if IN_VALUES */
	uint32_t field;	   /* that the model made of it, or NO_FIELD */
	enum value_kind field_kind;
	enum storage storage;
	bool is_text;
};

/* A member's name, after those of the structures around it. */
struct path {
	const struct path *outer;
	const char *name;
};

struct planner {
	struct profile *profile;
	const struct trace_event *converted;
	uint32_t next_field; /* the model's fields are in the order of their members */
	uint32_t value_count;
	struct buffer list;
	/* The scope at hand. */
	const struct ctf_value *scope;
	const struct ctf_operand *operands;
	bool is_context;
};

void ctf_operand_plan_deinit(struct ctf_operand_plan *plan)
{
	for (int scope = 0; scope < CTF_SCOPE_COUNT; scope++)
		vector_deinit(&plan->scopes[scope]);
	buffer_deinit(&plan->values);
}

static bool is_compound(const struct ctf_value *value)
{
	return !value->text && value->type->kind >= CTF_ARRAY;
}

static size_t length_of(const struct ctf_value *value)
{
	return strnlen(value->text, MIN(value->number, PTRDIFF_MAX));
}

/* `mark` is added to each byte. */
static void append_escaped(struct buffer *out, const struct ctf_value *value, uint8_t mark)
{
	size_t length = length_of(value);
	uint8_t *room = (uint8_t *)buffer_room(out, 3 * length);
	uint8_t *at = room;

	for (size_t i = 0; i < length; i++) {
		uint8_t byte = (uint8_t)value->text[i];

		if (byte > ' ' && byte <= '~' && byte != '%' && byte != ',') {
			*at++ = mark | byte;
		} else {
			*at++ = mark | '%';
			*at++ = mark | (uint8_t)HEX_DIGITS[byte >> 4];
			*at++ = mark | (uint8_t)HEX_DIGITS[byte & 15];
		}
	}
	out->size += (size_t)(at - room);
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

static void list_item(struct planner *planner, const struct ctf_value *value)
{
	const struct ctf_operand *operand = &planner->operands[value - planner->scope];
	bool is_float = value->type->kind == CTF_FLOAT;
	struct buffer *out = &planner->list;

	if (operand->storage == IN_FIELD) {
		append_hex(out, '@', operand->field);
	} else if (operand->storage == IN_VALUES) {
		append_hex(out, (char)(value->text ? 'S' : is_float ? 'F' : 'I'), operand->index);
	} else if (value->text) {
		buffer_append_byte(out, 's');
		append_escaped(out, value, 0);
	} else if (is_compound(value)) {
		buffer_append_byte(out, '[');
	} else {
		append_hex(out, is_float ? 'f' : 'i', value->number);
	}
}

static void append_path(struct buffer *out, const struct path *path)
{
	if (path->outer) {
		append_path(out, path->outer);
		buffer_append_byte(out, '.');
	}
	buffer_append_text(out, path->name);
}

static void list_member(struct planner *planner, const struct path *outer,
			const struct ctf_value *value)
{
	struct path path = { outer, value->type->name };

	buffer_append_text(&planner->list, planner->is_context ? " $" : " ");
	append_path(&planner->list, &path);
	buffer_append_byte(&planner->list, '=');
	list_item(planner, value);
	if (!is_compound(value))
		return;
	ctf_each_member(item, value) {
		buffer_append_byte(&planner->list, ',');
		list_item(planner, item);
	}
	if (value->type->kind < CTF_STRUCT)
		return;
	ctf_each_member(member, value)
		list_member(planner, &path, member);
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

/* False if the model has no field for the value, or one that has lost something of it. */
static inline bool has_exact_field(const struct ctf_operand *operand, const struct ctf_value *value,
				   const struct trace_event *converted)
{
	if (operand->field == NO_FIELD)
		return false;
	const struct trace_value *field = &converted->values[operand->field];

	if (value->text)
		return field->text == value->text && is_printable_ascii(value->text, value->number);
	if (value->type->kind == CTF_FLOAT)
		return operand->field_kind == VALUE_FLOAT && field->number == value->number;
	return value->type->kind == CTF_INTEGER && operand->field_kind < VALUE_FLOAT &&
	       field->number == value->number;
}

static inline bool has_type_of(const struct ctf_operand *operand, const struct ctf_value *value)
{
	return operand->type == value->type && operand->is_text == (value->text != NULL);
}

static inline bool is_constant_of(const struct ctf_operand *operand, const struct ctf_value *value,
				  const struct profile *profile)
{
	if (!value->text)
		return operand->constant == value->number;
	const char *constant = profile_text(profile, (string_id)operand->constant);
	size_t i = 0;

	while (i < value->number && constant[i] && constant[i] == value->text[i])
		i++;
	return !constant[i] && (i == value->number || !value->text[i]);
}

static void match_field(struct planner *planner, struct ctf_operand *operand)
{
	const struct profile *profile = planner->profile;
	const struct trace_class *class = trace_class_of(profile, planner->converted);

	if (planner->next_field == class->field_count)
		return;
	const struct trace_field *field =
		&profile->trace_fields.items[class->first_field + planner->next_field];

	if (strcmp(profile_text(profile, field->name), operand->type->name) != 0)
		return;
	operand->field = planner->next_field++;
	operand->field_kind = field->kind;
}

/* `last` is what the last list had in the value's place, or NULL. */
static struct ctf_operand plan_operand(struct planner *planner, const struct ctf_value *value,
				       bool is_member, const struct ctf_operand *last,
				       bool is_first_event)
{
	struct ctf_operand operand = { value->type, value->number, .field = NO_FIELD,
				       .is_text = value->text != NULL };
	bool is_unchanged = last && last->storage == IN_LIST && has_type_of(last, value) &&
			    is_constant_of(last, value, planner->profile);

	if (is_member)
		match_field(planner, &operand);
	if (has_exact_field(&operand, value, planner->converted)) {
		operand.storage = IN_FIELD;
	} else if (!is_compound(value) && !is_first_event && !is_unchanged) {
		operand.storage = IN_VALUES;
		operand.index = planner->value_count++;
	} else if (value->text) {
		operand.constant = strings_intern_sized(&planner->profile->strings, value->text,
							length_of(value));
	}
	return operand;
}

static void plan_scope(struct planner *planner, ctf_operands *operands)
{
	const struct ctf_value *scope = planner->scope;
	size_t count = scope ? (size_t)(ctf_value_after(scope) - scope) : 0;
	size_t last_count = operands->count;
	size_t next_member = 1;

	/* Each operand takes the place of the one that it is compared with. */
	operands->count = 0;
	for (size_t i = 0; i < count; i++) {
		struct ctf_operand operand =
			plan_operand(planner, &scope[i], i == next_member,
				     i < last_count ? &operands->items[i] : NULL, !last_count);

		vector_push(operands, operand);
		if (i == next_member)
			next_member = (size_t)(ctf_value_after(&scope[i]) - scope);
	}
	planner->operands = operands->items;
	ctf_each_member(member, scope)
		list_member(planner, NULL, member);
}

static void make_plan(struct ctf_operand_plan *plan, const struct ctf_event *event,
		      struct profile *profile, const struct trace_event *converted)
{
	struct planner planner = { profile, .converted = converted };

	for (int scope = CTF_FIELDS; scope >= CTF_PACKET_CONTEXT; scope--) {
		planner.scope = event->scopes[scope];
		planner.is_context = scope != CTF_FIELDS;
		plan_scope(&planner, &plan->scopes[scope]);
	}
	plan->list = strings_intern(&profile->strings, buffer_text(&planner.list));
	buffer_deinit(&planner.list);
}

static void append_value(struct buffer *out, const struct ctf_value *value)
{
	if (value->text)
		append_escaped(out, value, CONTINUES);
	buffer_append_uleb(out, value->text ? 0 : value->number);
}

/*
 * Collects the event's operand values. False if the list does not describe the event. While the
 * counts of items agree, the scope has a value for each operand.
 */
static bool follow_plan(struct ctf_operand_plan *plan, const struct ctf_event *event,
			const struct profile *profile, const struct trace_event *converted)
{
	plan->values.size = 0;
	for (int scope = CTF_FIELDS; scope >= CTF_PACKET_CONTEXT; scope--) {
		const struct ctf_value *value = event->scopes[scope];

		if (!value != !plan->scopes[scope].count)
			return false;
		if (!value)
			continue;
		vector_each(operand, &plan->scopes[scope]) {
			if (!has_type_of(operand, value) ||
			    has_exact_field(operand, value, converted) !=
				    (operand->storage == IN_FIELD) ||
			    (operand->storage == IN_LIST &&
			     !is_constant_of(operand, value, profile)))
				return false;
			if (operand->storage == IN_VALUES)
				append_value(&plan->values, value);
			value++;
		}
	}
	return true;
}

void ctf_add_operands(struct ctf_operand_plan *plan, const struct ctf_event *event,
		      struct profile *profile, struct trace_event *converted)
{
	while (!follow_plan(plan, event, profile, converted))
		make_plan(plan, event, profile, converted);
	converted->operand_list = plan->list;
	converted->operand_values =
		(struct span){ (const uint8_t *)plan->values.data, plan->values.size };
}
