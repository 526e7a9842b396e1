#include "dtrace/types.h"

#include <inttypes.h>

#include "dtrace/kernel_types.h"
#include "dtrace/spelling.h"

#define DEPTH_LIMIT 100

static struct d_type *make_basic(struct d_script *script, enum d_type_kind kind, const char *name,
				 uint64_t size)
{
	return D_NEW(script, struct d_type, .kind = kind, .name = name, .size = size,
		     .alignment = size, .is_complete = size);
}

void d_make_basic_types(struct d_script *script)
{
	static const char *const integers[2][4] = {
		{ "unsigned char", "unsigned short", "unsigned int", "unsigned long" },
		{ "char", "short", "int", "long" },
	};
	static const char *const floats[] = { "float", "double", "long double" };
	struct d_basic_types *types = &script->types;

	for (size_t is_signed = 0; is_signed < 2; is_signed++) {
		for (size_t i = 0; i < COUNT_OF(integers[0]); i++) {
			types->integers[is_signed][i] =
				make_basic(script, D_INTEGER, integers[is_signed][i], 1U << i);
			types->integers[is_signed][i]->is_signed = is_signed;
		}
	}
	for (size_t i = 0; i < COUNT_OF(floats); i++)
		types->floats[i] = make_basic(script, D_FLOAT, floats[i], sizeof(float) << i);
	types->integers[true][0]->is_character = true;
	types->nothing = make_basic(script, D_VOID, "void", 0);
	types->boolean = make_basic(script, D_INTEGER, "bool", 1);
	types->boolean->is_boolean = true;
	types->string = make_basic(script, D_STRING, "string",
				   d_whole_words(script->options.string_size + 1));
	types->string->alignment = sizeof(uint64_t);
	d_define(script, "_Bool",
		 (struct d_identifier){ .type = types->boolean, .is_built_in = true });
	d_define(script, "bool",
		 (struct d_identifier){ .type = types->boolean, .is_built_in = true });
}

struct d_type *d_integer_type(struct d_script *script, uint64_t size, bool is_signed)
{
	return script->types.integers[is_signed][__builtin_ctzll(size)];
}

static uint32_t depth_above(struct d_script *script, const struct d_type *target)
{
	if (target->depth >= DEPTH_LIMIT)
		d_fail(script, NULL, "a type is nested too deeply; keep to %d pointers and arrays",
		       DEPTH_LIMIT);
	return target->depth + 1;
}

struct d_type *d_pointer_to(struct d_script *script, struct d_type *target)
{
	if (!target->pointer) {
		target->pointer = make_basic(script, D_POINTER, NULL, sizeof(void *));
		target->pointer->target = target;
		target->pointer->depth = depth_above(script, target);
	}
	return target->pointer;
}

struct d_type *d_array_of(struct d_script *script, struct d_type *element, uint64_t count)
{
	return D_NEW(script, struct d_type, .kind = D_ARRAY, .target = element,
		     .depth = depth_above(script, element), .count = count,
		     .size = element->size * count, .alignment = element->alignment,
		     .is_complete = count);
}

struct d_type *d_find_typedef(struct d_script *script, const char *name)
{
	struct d_identifier *identifier = d_look_up(script, name);

	return identifier ? identifier->type : d_kernel_typedef(script, name);
}

/* Whether the type's size is known. A structure that the script lacks is looked up in BTF. */
static bool complete(struct d_script *script, struct d_type *type)
{
	if (d_is_struct_or_union(type) && (!type->is_complete || type->kernel_id))
		d_kernel_complete(script, type);
	return type->is_complete;
}

void d_require_complete(struct d_script *script, const char *at, struct d_type *type)
{
	if (!complete(script, type))
		d_fail(script, at, "the size of %s is not known; %s", d_type_name(script, type),
		       d_is_struct_or_union(type)
			       ? "define it before this, as the kernel has no such type"
			       : "use a type that has one, or a pointer");
}

void d_add_member(struct d_script *script, struct d_type *type, struct d_member member,
		  bool is_bit_field, uint64_t *bits_used)
{
	uint64_t unit = member.type->alignment * 8;
	uint64_t bits = is_bit_field ? member.bit_size : member.type->size * 8;
	uint64_t start = type->kind == D_UNION ? 0 : *bits_used;

	if (!is_bit_field || !bits || start % unit + bits > unit)
		start = d_round_up(start, unit);
	member.bit_offset = start;
	*bits_used = MAX(*bits_used, start + bits);
	if (*member.name || !is_bit_field) {
		type->alignment = MAX(type->alignment, member.type->alignment);
		d_push(script, &type->members, member);
	}
	type->size = d_round_up(d_round_up(*bits_used, 8) / 8, type->alignment);
}

static bool search(struct d_script *script, struct d_type *type, struct d_guess *guess,
		   struct d_member *found)
{
	complete(script, type);
	vector_each(member, &type->members) {
		if (!strcmp(member->name, guess->wrong)) {
			*found = *member;
			return true;
		}
		d_guess_offer(guess, member->name);
		if (!*member->name && d_is_struct_or_union(member->type) &&
		    search(script, member->type, guess, found)) {
			found->bit_offset += member->bit_offset;
			return true;
		}
	}
	return false;
}

const struct d_member *d_find_member(struct d_script *script, const char *at, struct d_type *type,
				     const char *name)
{
	struct d_member *member = d_allocate(script, sizeof(*member));
	struct d_guess guess = { .wrong = name };

	d_require_complete(script, at, type);
	if (search(script, type, &guess, member))
		return member;
	const char *names = "";

	for (size_t i = 0; i < MIN(type->members.count, 16); i++) {
		if (*type->members.items[i].name)
			names = d_format_text(script, "%s %s", names, type->members.items[i].name);
	}
	d_fail(script, at, "%s has no member '%s'; %s", d_type_name(script, type), name,
	       guess.best ? d_format_text(script, "did you mean '%s'?", guess.best)
			  : d_format_text(script, "among its members are%s", names));
}

bool d_types_match(const struct d_type *left, const struct d_type *right)
{
	if (left == right || left->kind != right->kind)
		return left == right;
	if (left->kind == D_POINTER || left->kind == D_ARRAY)
		return left->count == right->count && d_types_match(left->target, right->target);
	if (d_is_struct_or_union(left))
		return left->name && right->name && !strcmp(left->name, right->name) &&
		       (left->size == right->size || !left->is_complete || !right->is_complete);
	return left->kind != D_TRANSLATED && left->size == right->size &&
	       left->form == right->form && left->count == right->count;
}

const char *d_type_name(struct d_script *script, const struct d_type *type)
{
	switch (type->kind) {
	case D_POINTER:
		return d_format_text(script, "%s%s*", d_type_name(script, type->target),
				     type->target->kind == D_POINTER ? "" : " ");
	case D_ARRAY:
		return d_format_text(script, "%s[%" PRIu64 "]", d_type_name(script, type->target),
				     type->count);
	case D_FUNCTION:
		return "a function";
	case D_TUPLE:
		return "an associative array";
	default:
		return type->name ? type->name : "an unnamed structure";
	}
}

uint64_t d_narrow(const struct d_type *type, uint64_t value)
{
	unsigned unused = 64 - 8 * (unsigned)type->size;

	if (type->is_boolean)
		return value != 0;
	return type->is_signed ? (uint64_t)((int64_t)(value << unused) >> unused)
			       : value << unused >> unused;
}
