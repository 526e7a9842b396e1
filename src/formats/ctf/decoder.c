#include "formats/ctf/decoder.h"

#include "base/cursor.h"

#define MOST_VALUES (16 * MIB)

static void decode(struct ctf_decoder *decoder, const struct ctf_type *type, ctf_values *values);

static inline bool has_room(struct ctf_decoder *decoder, uint64_t bits)
{
	if (decoder->position <= decoder->end && bits <= decoder->end - decoder->position)
		return true;
	decoder->fault =
		decoder->fault ? decoder->fault : "a field runs past the end of its packet";
	return false;
}

/* A big-endian field fills each byte from its top bit, and a little-endian one from its lowest. */
static uint64_t read_loose_bits(const struct ctf_decoder *decoder, const struct ctf_type *type)
{
	size_t size = (decoder->position % 8 + type->size + 7) / 8;
	const uint8_t *bytes = decoder->packet + decoder->position / 8;
	bool is_big = type->order == CTF_BIG;
	__uint128_t window = 0;

	for (size_t i = 0; i < size; i++)
		window = window << 8 | bytes[is_big ? i : size - 1 - i];
	return (uint64_t)(window >> (is_big ? 8 * size - decoder->position % 8 - type->size
					    : decoder->position % 8));
}

static inline uint64_t read_bits(struct ctf_decoder *decoder, const struct ctf_type *type)
{
	unsigned unused = 64 - type->size;
	uint64_t bits = 0;

	if (decoder->position % 8 == 0 && decoder->position + 64 <= decoder->end) {
		memcpy(&bits, decoder->packet + decoder->position / 8, sizeof(bits));
		bits = type->order == CTF_BIG ? __builtin_bswap64(bits) >> unused : bits;
	} else if (has_room(decoder, type->size)) {
		bits = read_loose_bits(decoder, type);
	}
	decoder->position += type->size;
	return type->is_signed ? (uint64_t)sign_extend(bits, type->size) : bits << unused >> unused;
}

/*
 * A narrow timestamp has only the clock's low bits, which have wrapped if they are less than
 * before.
 */
static uint64_t widen_time(uint64_t earlier, uint64_t low, unsigned size)
{
	uint64_t mask = size < 64 ? ((uint64_t)1 << size) - 1 : UINT64_MAX;

	return earlier + ((low - earlier) & mask);
}

static inline uint64_t store_integer(struct ctf_decoder *decoder, const struct ctf_type *type,
				     uint64_t number)
{
	if (type->slot)
		decoder->slots[type->slot] = number;
	if (type->role)
		decoder->roles[type->role] =
			type->role == CTF_TIME
				? widen_time(decoder->roles[CTF_TIME], number, type->size)
				: number;
	return number;
}

static double decode_float(struct ctf_decoder *decoder, const struct ctf_type *type)
{
	uint64_t bits = read_bits(decoder, type);
	double wide;
	float narrow;

	memcpy(&wide, &bits, sizeof(wide));
	memcpy(&narrow, &bits, sizeof(narrow));
	return type->size == 32 ? narrow : wide;
}

/* With no `size`, the text ends at a zero byte. */
static inline void decode_text(struct ctf_decoder *decoder, const uint64_t *size,
			       struct ctf_value *value)
{
	uint64_t left = (decoder->end - MIN(decoder->end, decoder->position)) / 8;

	value->text = left ? (const char *)decoder->packet + decoder->position / 8 : "";
	value->number = strnlen(value->text, size ? MIN(*size, left) : left);
	uint64_t bits = 8 * (size ? MIN(*size, left + 1) : value->number + 1);

	has_room(decoder, bits);
	decoder->position += bits;
}

static const struct ctf_type *choice_of(struct ctf_decoder *decoder, const struct ctf_type *variant)
{
	const struct ctf_type *tag = variant->source;

	for (size_t i = 0; i < tag->label_count; i++) {
		if (variant->choices[i] &&
		    ctf_label_covers(&tag->labels[i], decoder->slots[tag->slot]))
			return variant->choices[i];
	}
	decoder->fault = "a variant's tag selects nothing";
	return NULL;
}

static inline struct ctf_value *start_value(struct ctf_decoder *decoder,
					    const struct ctf_type *type, ctf_values *values)
{
	decoder->position =
		(decoder->position + type->alignment - 1) & ~(uint64_t)(type->alignment - 1);
	vector_reserve(values, values->count + 1);
	struct ctf_value *value = &values->items[values->count++];

	value->type = type;
	value->text = NULL;
	return value;
}

static void decode_array(struct ctf_decoder *decoder, struct ctf_value *array, ctf_values *values)
{
	const struct ctf_type *type = array->type;
	uint64_t count = array->number =
		type->source ? decoder->slots[type->source->slot] : type->count;

	if (type->is_text) {
		decode_text(decoder, &count, array);
		return;
	}
	for (uint64_t i = 0; i < count && !decoder->fault; i++) {
		decode(decoder, type->members, values);
		if (values->count > MOST_VALUES)
			decoder->fault = "an event has over 16 million values";
	}
}

static inline void decode_members(struct ctf_decoder *decoder, const struct ctf_type *structure,
				  ctf_values *values)
{
	const struct ctf_type *end = structure->members + structure->member_count;

	for (const struct ctf_type *member = structure->members; member < end; member++) {
		uint64_t byte = (decoder->position + 7) / 8;
		unsigned unused = 64 - member->size;
		uint64_t bits;

		if (member->kind == CTF_STRING) {
			decode_text(decoder, NULL, start_value(decoder, member, values));
		} else if (member->is_plain && 8 * byte + 64 <= decoder->end &&
			   values->count < values->capacity) {
			memcpy(&bits, decoder->packet + byte, sizeof(bits));
			bits = member->is_signed ? (uint64_t)((int64_t)(bits << unused) >> unused)
						 : bits << unused >> unused;
			decoder->position = 8 * byte + member->size;
			values->items[values->count++] =
				(struct ctf_value){ member, .number = store_integer(decoder, member,
										    bits) };
		} else {
			decode(decoder, member, values);
		}
	}
}

void ctf_decode_structure(struct ctf_decoder *decoder, const struct ctf_type *type,
			  ctf_values *values)
{
	start_value(decoder, type, values)->number = type->member_count;
	decode_members(decoder, type, values);
}

static void decode(struct ctf_decoder *decoder, const struct ctf_type *type, ctf_values *values)
{
	if (!type)
		return;
	struct ctf_value *value = start_value(decoder, type, values);

	switch (type->kind) {
	case CTF_INTEGER:
		value->number = store_integer(decoder, type, read_bits(decoder, type));
		break;
	case CTF_FLOAT:
		value->real = decode_float(decoder, type);
		break;
	case CTF_STRING:
		decode_text(decoder, NULL, value);
		break;
	case CTF_STRUCT:
		value->number = type->member_count;
		decode_members(decoder, type, values);
		break;
	case CTF_VARIANT:
		value->number = 1;
		decode(decoder, choice_of(decoder, type), values);
		break;
	default:
		decode_array(decoder, value, values);
	}
}

const struct ctf_value *ctf_value_after(const struct ctf_value *value)
{
	for (uint64_t left = 1; left; left--, value++)
		left += value->type->kind >= CTF_ARRAY && !value->text ? value->number : 0;
	return value;
}

const struct ctf_value *ctf_value_member(const struct ctf_value *structure, const char *name)
{
	if (!structure || structure->type->kind < CTF_STRUCT)
		return NULL;
	const struct ctf_value *member = structure + 1;

	for (uint64_t i = 0; i < structure->number; i++, member = ctf_value_after(member)) {
		if (!strcmp(member->type->name, name))
			return member;
	}
	return NULL;
}
