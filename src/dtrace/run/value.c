#include "dtrace/run/value.h"

#include "base/text.h"
#include "dtrace/types.h"

struct d_value d_value_decode(struct d_symbolizer *symbolizer, const struct d_field *field,
			      const uint8_t *start, struct d_user_stack stack)
{
	const struct d_type *type = field->type;
	const uint64_t *words = (const uint64_t *)(start + field->offset);
	struct d_value value = { type, .bytes = { start + field->offset, type->size } };

	if (d_is_scalar(type))
		return (struct d_value){ type, .number = *words };
	if (type->kind == D_STRING)
		value.bytes.size = strnlen((const char *)words, field->size);
	else if (type->kind == D_KERNEL_STACK)
		value.bytes = span_of_text(d_name_kernel_stack(symbolizer, words, type->count));
	else if (type->kind == D_USER_STACK)
		value.bytes = span_of_text(d_name_user_stack(symbolizer, stack, type));
	else if (type->kind == D_KERNEL_SYMBOL)
		value.bytes = span_of_text(d_name_kernel_address(symbolizer, *words, type->form));
	else if (type->kind == D_USER_SYMBOL)
		value.bytes = span_of_text(
			d_name_user_address(symbolizer, words[0], (uint32_t)words[1], type->form));
	return value;
}

int d_value_compare(const struct d_value *left, const struct d_value *right)
{
	size_t size = MIN(left->bytes.size, right->bytes.size);

	if (d_is_scalar(left->type))
		return left->type->is_signed
			       ? COMPARE((int64_t)left->number, (int64_t)right->number)
			       : COMPARE(left->number, right->number);
	int order = size ? memcmp(left->bytes.data, right->bytes.data, size) : 0;

	return order ? order : COMPARE(left->bytes.size, right->bytes.size);
}

bool d_is_literal(const struct d_script *script, struct span text)
{
	vector_each(literal, &script->literals.texts) {
		if (strlen(*literal) == text.size && !memcmp(*literal, text.data, text.size))
			return true;
	}
	return false;
}

void d_append_text(const struct d_script *script, struct buffer *out, struct span text)
{
	size_t plain = 0;

	while (plain < text.size && text.data[plain] >= ' ' && text.data[plain] <= '~')
		plain++;
	if (plain == text.size || script->options.shows_raw_bytes || d_is_literal(script, text)) {
		buffer_append(out, text.data, text.size);
		return;
	}
	AUTO_FREE char *copy = string_format("%.*s", (int)text.size, (const char *)text.data);

	text_append_printable_lines(out, copy);
}
