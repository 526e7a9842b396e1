/* Decodes the fields of a CTF packet, by their resolved types, into a flat vector of values. */
#pragma once

#include "formats/ctf/metadata.h"

/*
 * Values are stored in preorder: a struct, array, sequence or variant is followed by its members.
 */
struct ctf_value {
	const struct ctf_type *type;
	union {
		uint64_t number; /* extended by its sign; or how many values or bytes it holds */
		double real;
	};
	const char *text; /* not terminated; NULL unless it is a string or an array of characters */
};

typedef VECTOR(struct ctf_value) ctf_values;

struct ctf_decoder {
	const uint8_t *packet;
	uint64_t position; /* both in bits */
	uint64_t end;
	uint64_t *slots;
	uint64_t roles[CTF_ROLE_COUNT]; /* the last value of the field with each role */
	const char *fault;		/* the first decoding error, or NULL */
};

void ctf_decode_structure(struct ctf_decoder *decoder, const struct ctf_type *type,
			  ctf_values *values);

/* Appends the values of a scope, which may be NULL. */
static inline void ctf_decode(struct ctf_decoder *decoder, const struct ctf_type *scope,
			      ctf_values *values)
{
	if (scope)
		ctf_decode_structure(decoder, scope, values);
}

/* The value after this one and all that it holds. */
const struct ctf_value *ctf_value_after(const struct ctf_value *value);
/* NULL if `structure` is NULL or has no such member. */
const struct ctf_value *ctf_value_member(const struct ctf_value *structure, const char *name);

/* Declares `member` as each member of a structure, which may be NULL. */
#define ctf_each_member(member, structure)                                                         \
	for (const struct ctf_value *end_ = (structure) ? ctf_value_after(structure)               \
							: NULL, /* NOLINT */                       \
		     *member = end_ ? (structure) + 1 : NULL;	/* NOLINT */                       \
	     (member) != end_; (member) = ctf_value_after(member))

/* False, and `number` stays as it is, unless `value` has an integer member of that name. */
static inline bool ctf_integer_member(const struct ctf_value *value, const char *name,
				      uint64_t *number)
{
	const struct ctf_value *member = ctf_value_member(value, name);

	if (!member || member->type->kind != CTF_INTEGER)
		return false;
	*number = member->number;
	return true;
}
