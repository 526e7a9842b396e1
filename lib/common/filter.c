#include "common/filter.h"

#include "common/payload.h"

#define INVALID ((struct filter_value){ .kind = FILTER_INVALID })
#define WORD_BITS 64

bool pattern_matches(const char *pattern, const char *text, size_t length)
{
	const char *after_star = NULL;
	size_t star_end = 0;

	for (size_t at = 0; at < length;) {
		const char *plain = pattern + (pattern[0] == '\\' && pattern[1]);

		if (*pattern == '*') {
			after_star = ++pattern;
			star_end = at;
		} else if (*plain && *plain == text[at]) {
			pattern = plain + 1;
			at++;
		} else if (after_star) {
			pattern = after_star;
			at = ++star_end;
		} else {
			return false;
		}
	}
	return !pattern[strspn(pattern, "*")];
}

struct filter_value filter_text(const char *text, size_t most)
{
	return (struct filter_value){ FILTER_TEXT, .length = text ? strnlen(text, most) : 0,
				      text ? text : "" };
}

static struct filter_value number_in(const struct sonde_trace_field *field, const void *bytes)
{
	size_t size = field->size < sizeof(uint64_t) ? field->size : sizeof(uint64_t);
	unsigned unused = (unsigned)(WORD_BITS - 8 * size) % WORD_BITS;
	struct filter_value value = { .kind = FILTER_FLOAT };
	uint64_t bits = 0;
	float narrow;

	memcpy(&bits, bytes, size);
	if (field->kind == SONDE_KIND_FLOAT) {
		memcpy(&narrow, &bits, sizeof(narrow));
		memcpy(&value.real, &bits, sizeof(bits));
		value.real = size == sizeof(narrow) ? narrow : value.real;
		return value;
	}
	bits = field->flags & SONDE_FLAG_BIG_ENDIAN ? __builtin_bswap64(bits) : bits << unused;
	return filter_integer(field->flags & SONDE_FLAG_SIGNED ? (int64_t)bits >> unused
							       : (int64_t)(bits >> unused));
}

static struct filter_value value_of(const struct sonde_trace_field *field,
				    const struct sonde_trace_value *value, uint64_t index)
{
	if (field->kind <= SONDE_KIND_FLOAT)
		return index == NO_INDEX ? number_in(field, &value->number) : INVALID;
	if (field->kind == SONDE_KIND_STRING)
		return index == NO_INDEX ? filter_text(payload_string(value), UINT32_MAX) : INVALID;
	uint64_t count = payload_item_count(field, value);

	if (index == NO_INDEX && field->flags & SONDE_FLAG_TEXT)
		return filter_text(value->data, count);
	return index < count && value->data
		       ? number_in(field, (const char *)value->data + index * field->size)
		       : INVALID;
}

static bool names_length_of(const char *name, const struct sonde_trace_field *field)
{
	size_t length = field->kind == SONDE_KIND_SEQUENCE ? strlen(field->name) : 0;

	return length && *name == '_' && !strncmp(name + 1, field->name, length) &&
	       !strcmp(name + 1 + length, "_length");
}

struct filter_value filter_find_field(const struct sonde_trace_field *fields,
				      const struct sonde_trace_value *values, const char *name,
				      uint64_t index)
{
	for (; fields->kind; fields++, values++) {
		if (!strcmp(fields->name, name))
			return value_of(fields, values, index);
		if (names_length_of(name, fields))
			return filter_integer((int64_t)values->number);
	}
	return (struct filter_value){ .kind = FILTER_MISSING };
}

static bool is_number(struct filter_value value)
{
	return value.kind == FILTER_INTEGER || value.kind == FILTER_FLOAT;
}

static double real_of(struct filter_value value)
{
	return value.kind == FILTER_FLOAT ? value.real : (double)value.integer;
}

static struct filter_value truth_of(struct filter_value value)
{
	return is_number(value) ? filter_integer(real_of(value) != 0) : INVALID;
}

static struct filter_value apply_unary(uint8_t operation, struct filter_value value)
{
	if (!is_number(value))
		return INVALID;
	if (operation == FILTER_NOT)
		return filter_integer(real_of(value) == 0);
	if (value.kind == FILTER_FLOAT)
		return operation == FILTER_NEGATE
			       ? (struct filter_value){ FILTER_FLOAT, .real = -value.real }
			       : INVALID;
	return filter_integer((int64_t)(~(uint64_t)value.integer + (operation == FILTER_NEGATE)));
}

static struct filter_value apply_bitwise(uint8_t operation, uint64_t left, uint64_t right)
{
	switch (operation) {
	case FILTER_SHIFT_LEFT:
		return right < WORD_BITS ? filter_integer((int64_t)(left << right)) : INVALID;
	case FILTER_SHIFT_RIGHT:
		return right < WORD_BITS ? filter_integer((int64_t)(left >> right)) : INVALID;
	case FILTER_BIT_AND:
		return filter_integer((int64_t)(left & right));
	case FILTER_BIT_XOR:
		return filter_integer((int64_t)(left ^ right));
	default:
		return filter_integer((int64_t)(left | right));
	}
}

static int order_texts(struct filter_value left, struct filter_value right)
{
	if ((right.kind == FILTER_PATTERN && pattern_matches(right.text, left.text, left.length)) ||
	    (left.kind == FILTER_PATTERN && pattern_matches(left.text, right.text, right.length)))
		return 0;
	int order = memcmp(left.text, right.text,
			   left.length < right.length ? left.length : right.length);

	return order ? order : (left.length > right.length) - (left.length < right.length);
}

static struct filter_value compare(uint8_t operation, struct filter_value left,
				   struct filter_value right)
{
	int order;

	if (left.kind >= FILTER_TEXT && right.kind >= FILTER_TEXT)
		order = order_texts(left, right);
	else if (left.kind == FILTER_INTEGER && right.kind == FILTER_INTEGER)
		order = (left.integer > right.integer) - (left.integer < right.integer);
	else if (!is_number(left) || !is_number(right))
		return INVALID;
	else if (__builtin_isunordered(real_of(left), real_of(right)))
		return filter_integer(operation == FILTER_UNEQUAL);
	else
		order = (real_of(left) > real_of(right)) - (real_of(left) < real_of(right));
	const bool results[] = { (order < 0), order <= 0, (order > 0),
				 order >= 0,  !order,	  order != 0 };

	return filter_integer(results[operation - FILTER_LESS]);
}

static struct filter_value apply_binary(uint8_t operation, struct filter_value left,
					struct filter_value right)
{
	if (operation >= FILTER_AND) {
		left = truth_of(left);
		return left.kind == FILTER_INVALID || left.integer == (operation == FILTER_OR)
			       ? left
			       : truth_of(right);
	}
	if (operation >= FILTER_LESS)
		return compare(operation, left, right);
	return left.kind == FILTER_INTEGER && right.kind == FILTER_INTEGER
		       ? apply_bitwise(operation, (uint64_t)left.integer, (uint64_t)right.integer)
		       : INVALID;
}

/* The value that a PUSH pushes. Advances `code` past the operands. */
static struct filter_value operand_at(uint8_t operation, const uint8_t **code, const uint8_t *end,
				      filter_lookup *look_up, const void *context)
{
	struct filter_value value = { .kind = FILTER_MISSING };

	if ((size_t)(end - *code) <= sizeof(value.integer))
		return value;
	const char *text = (const char *)*code + sizeof(value.integer);
	const char *text_end = memchr(text, '\0', (size_t)((const char *)end - text));

	if (!text_end)
		return value;
	memcpy(&value.integer, *code, sizeof(value.integer));
	*code = (const uint8_t *)text_end + 1;
	if (operation == FILTER_PUSH_FIELD)
		return look_up(context, text, (uint64_t)value.integer);
	if (operation == FILTER_PUSH_PATTERN)
		return (struct filter_value){ FILTER_PATTERN, .length = (size_t)(text_end - text),
					      text };
	value.kind = operation == FILTER_PUSH_FLOAT ? FILTER_FLOAT : FILTER_INTEGER;
	return value;
}

bool filter_passes(const uint8_t *code, size_t size, filter_lookup *look_up, const void *context)
{
	struct filter_value stack[FILTER_DEPTH];
	const uint8_t *end = code + size;
	size_t depth = 0;

	while (code < end) {
		uint8_t operation = *code++;

		if (operation <= FILTER_PUSH_FIELD && depth < FILTER_DEPTH) {
			stack[depth] = operand_at(operation, &code, end, look_up, context);
			if (stack[depth++].kind == FILTER_MISSING)
				return false;
		} else if (operation >= FILTER_NEGATE && operation <= FILTER_INVERT && depth) {
			stack[depth - 1] = apply_unary(operation, stack[depth - 1]);
		} else if (operation > FILTER_INVERT && operation <= FILTER_OR && depth > 1) {
			depth--;
			stack[depth - 1] = apply_binary(operation, stack[depth - 1], stack[depth]);
		} else {
			return false;
		}
	}
	return depth == 1 && is_number(stack[0]) && real_of(stack[0]) != 0;
}
