/*
 * D's types: C's, and strings, stacks and symbols. A typedef or an enumeration is only another name
 * for its underlying type.
 */
#pragma once

#include "dtrace/script.h"

/* The largest type that a script may declare. */
#define D_TYPE_SIZE_LIMIT (16 * MIB)

void d_make_basic_types(struct d_script *script);
/* `size` is 1, 2, 4 or 8. */
struct d_type *d_integer_type(struct d_script *script, uint64_t size, bool is_signed);
#define D_INT(script) d_integer_type(script, sizeof(int), true)
#define D_LONG(script) d_integer_type(script, sizeof(long), true)
#define D_ULONG(script) d_integer_type(script, sizeof(long), false)

struct d_type *d_pointer_to(struct d_script *script, struct d_type *target);
struct d_type *d_array_of(struct d_script *script, struct d_type *element, uint64_t count);
/* A script's own typedef or the kernel's, or NULL. */
struct d_type *d_find_typedef(struct d_script *script, const char *name);

void d_require_complete(struct d_script *script, const char *at, struct d_type *type);
/* Places a member after those that the structure has, as a C compiler would. */
void d_add_member(struct d_script *script, struct d_type *type, struct d_member member,
		  bool is_bit_field, uint64_t *bits_used);
/* Also looks inside anonymous members. Fails if there is no such member. */
const struct d_member *d_find_member(struct d_script *script, const char *at, struct d_type *type,
				     const char *name);

bool d_types_match(const struct d_type *left, const struct d_type *right);
const char *d_type_name(struct d_script *script, const struct d_type *type);
/* `value` truncated to the integer type, and extended to 64 bits again. */
uint64_t d_narrow(const struct d_type *type, uint64_t value);

static inline bool d_is_scalar(const struct d_type *type)
{
	return type->kind == D_INTEGER || type->kind == D_POINTER;
}

/* Whether the generated code keeps the type's values in a register, and not in memory. */
static inline bool d_fits_register(const struct d_type *type)
{
	return d_is_scalar(type) || type->kind == D_TRANSLATED || type->kind == D_KERNEL_SYMBOL ||
	       (type->kind == D_FLOAT && type->size <= sizeof(uint64_t));
}

static inline bool d_is_struct_or_union(const struct d_type *type)
{
	return type->kind == D_STRUCT || type->kind == D_UNION;
}

static inline bool d_is_stack_or_symbol(const struct d_type *type)
{
	return type->kind >= D_KERNEL_STACK;
}

static inline bool d_is_user_stack_or_symbol(const struct d_type *type)
{
	return type->kind == D_USER_STACK || type->kind == D_USER_SYMBOL;
}

/* An array of characters, or a pointer to one. */
static inline bool d_is_characters(const struct d_type *type)
{
	return (type->kind == D_ARRAY || type->kind == D_POINTER) &&
	       type->target->kind == D_INTEGER && type->target->size == 1;
}

/* The bytes that a value takes in a record or a key. */
static inline uint32_t d_field_size(const struct d_node *node)
{
	return node->type->kind == D_STRING ? node->room : d_whole_words(MAX(node->type->size, 1));
}
