/* LTTng-UST's field macros, each expanded to the tuple that <sonde/trace_abi.h> describes. */
#ifndef SONDE_LTTNG_FIELDS_H
#define SONDE_LTTNG_FIELDS_H

/*
 * Copies of an event's strings: two fields may get theirs from one static buffer, as with
 * inet_ntoa().
 */
struct sonde_lttng_copies {
	size_t left; /* free bytes; 0 in an event that has only one string */
	char bytes[512];
};

SONDE_INLINE const char *sonde_lttng_keep(struct sonde_lttng_copies *copies, const char *text)
{
	size_t size = copies->left && text ? __builtin_strlen(text) + 1 : 0;

	if (!size || size > copies->left)
		return text;
	copies->left -= size;
	sonde_trace_copy_string(copies->bytes + copies->left, text, size);
	return copies->bytes + copies->left;
}

#define SONDE_STRINGS_A(name, kind, ...) +((kind) == SONDE_KIND_STRING) SONDE_STRINGS_B
#define SONDE_STRINGS_B(name, kind, ...) +((kind) == SONDE_KIND_STRING) SONDE_STRINGS_A
#define SONDE_STRINGS_A_END
#define SONDE_STRINGS_B_END

#define SONDE_LTTNG_INTEGER(flags, labels, type, name, value)                                      \
	(name, SONDE_KIND_INTEGER, sizeof(type), SONDE_SIGN(type) | (flags), 0, 0, labels,         \
	 (type)(value), 0, )
#define SONDE_LTTNG_FLOAT(flags, type, name, value)                                                \
	(name, SONDE_KIND_FLOAT, sizeof(type), flags, 0, 0, 0,                                     \
	 sonde_trace_float_bits(sizeof(type), (double)(type)(value)), 0, )
#define SONDE_LTTNG_STRING(flags, name, value)                                                     \
	(name, SONDE_KIND_STRING, 1, flags, 0, 0, 0, 0,                                            \
	 sonde_lttng_keep(&sonde_copies, (const char *)(value)), )
#define SONDE_LTTNG_ARRAY(flags, type, name, value, count)                                         \
	(name, SONDE_KIND_ARRAY, sizeof(type), SONDE_SIGN(type) | (flags), 0, count, 0, 0, value, )
#define SONDE_LTTNG_SEQUENCE(flags, type, name, value, length_type, length)                        \
	(name, SONDE_KIND_SEQUENCE, sizeof(type), SONDE_SIGN(type) | (flags), sizeof(length_type), \
	 0, 0, (length_type)(length), value, )
#define SONDE_LTTNG_NETWORK_HEX (SONDE_FLAG_BIG_ENDIAN | SONDE_FLAG_HEX)

#define lttng_ust_field_integer(type, name, value) SONDE_LTTNG_INTEGER(0, 0, type, #name, value)
#define lttng_ust_field_integer_hex(type, name, value)                                             \
	SONDE_LTTNG_INTEGER(SONDE_FLAG_HEX, 0, type, #name, value)
#define lttng_ust_field_integer_network(type, name, value)                                         \
	SONDE_LTTNG_INTEGER(SONDE_FLAG_BIG_ENDIAN, 0, type, #name, value)
#define lttng_ust_field_integer_network_hex(type, name, value)                                     \
	SONDE_LTTNG_INTEGER(SONDE_LTTNG_NETWORK_HEX, 0, type, #name, value)
#define lttng_ust_field_integer_nowrite(type, name, value)                                         \
	SONDE_LTTNG_INTEGER(SONDE_FLAG_UNWRITTEN, 0, type, #name, value)
#define lttng_ust_field_enum(provider, labelling, type, name, value)                               \
	SONDE_LTTNG_INTEGER(0, SONDE_NAME(labels, provider, labelling), type, #name, value)
#define lttng_ust_field_enum_nowrite(provider, labelling, type, name, value)                       \
	SONDE_LTTNG_INTEGER(SONDE_FLAG_UNWRITTEN, SONDE_NAME(labels, provider, labelling), type,   \
			    #name, value)
#define lttng_ust_field_float(type, name, value) SONDE_LTTNG_FLOAT(0, type, #name, value)
#define lttng_ust_field_float_nowrite(type, name, value)                                           \
	SONDE_LTTNG_FLOAT(SONDE_FLAG_UNWRITTEN, type, #name, value)
#define lttng_ust_field_string(name, value) SONDE_LTTNG_STRING(0, #name, value)
#define lttng_ust_field_string_nowrite(name, value)                                                \
	SONDE_LTTNG_STRING(SONDE_FLAG_UNWRITTEN, #name, value)
#define lttng_ust_field_unused(value)
#define lttng_ust_field_unused_nowrite(value)

#define lttng_ust_field_array(type, name, ...) SONDE_LTTNG_ARRAY(0, type, #name, __VA_ARGS__)
#define lttng_ust_field_array_hex(type, name, ...)                                                 \
	SONDE_LTTNG_ARRAY(SONDE_FLAG_HEX, type, #name, __VA_ARGS__)
#define lttng_ust_field_array_network(type, name, ...)                                             \
	SONDE_LTTNG_ARRAY(SONDE_FLAG_BIG_ENDIAN, type, #name, __VA_ARGS__)
#define lttng_ust_field_array_network_hex(type, name, ...)                                         \
	SONDE_LTTNG_ARRAY(SONDE_LTTNG_NETWORK_HEX, type, #name, __VA_ARGS__)
#define lttng_ust_field_array_text(type, name, ...)                                                \
	SONDE_LTTNG_ARRAY(SONDE_FLAG_TEXT, type, #name, __VA_ARGS__)
#define lttng_ust_field_array_nowrite(type, name, ...)                                             \
	SONDE_LTTNG_ARRAY(SONDE_FLAG_UNWRITTEN, type, #name, __VA_ARGS__)
#define lttng_ust_field_array_nowrite_hex(type, name, ...)                                         \
	SONDE_LTTNG_ARRAY(SONDE_FLAG_UNWRITTEN, type, #name, __VA_ARGS__)
#define lttng_ust_field_array_network_nowrite(type, name, ...)                                     \
	SONDE_LTTNG_ARRAY(SONDE_FLAG_UNWRITTEN | SONDE_FLAG_BIG_ENDIAN, type, #name, __VA_ARGS__)
#define lttng_ust_field_array_network_nowrite_hex(type, name, ...)                                 \
	SONDE_LTTNG_ARRAY(SONDE_FLAG_UNWRITTEN | SONDE_FLAG_BIG_ENDIAN, type, #name, __VA_ARGS__)
#define lttng_ust_field_array_text_nowrite(type, name, ...)                                        \
	SONDE_LTTNG_ARRAY(SONDE_FLAG_UNWRITTEN | SONDE_FLAG_TEXT, type, #name, __VA_ARGS__)

#define lttng_ust_field_sequence(type, name, ...) SONDE_LTTNG_SEQUENCE(0, type, #name, __VA_ARGS__)
#define lttng_ust_field_sequence_hex(type, name, ...)                                              \
	SONDE_LTTNG_SEQUENCE(SONDE_FLAG_HEX, type, #name, __VA_ARGS__)
#define lttng_ust_field_sequence_network(type, name, ...)                                          \
	SONDE_LTTNG_SEQUENCE(SONDE_FLAG_BIG_ENDIAN, type, #name, __VA_ARGS__)
#define lttng_ust_field_sequence_network_hex(type, name, ...)                                      \
	SONDE_LTTNG_SEQUENCE(SONDE_LTTNG_NETWORK_HEX, type, #name, __VA_ARGS__)
#define lttng_ust_field_sequence_text(type, name, ...)                                             \
	SONDE_LTTNG_SEQUENCE(SONDE_FLAG_TEXT, type, #name, __VA_ARGS__)
#define lttng_ust_field_sequence_nowrite(type, name, ...)                                          \
	SONDE_LTTNG_SEQUENCE(SONDE_FLAG_UNWRITTEN, type, #name, __VA_ARGS__)
#define lttng_ust_field_sequence_nowrite_hex(type, name, ...)                                      \
	SONDE_LTTNG_SEQUENCE(SONDE_FLAG_UNWRITTEN, type, #name, __VA_ARGS__)
#define lttng_ust_field_sequence_network_nowrite(type, name, ...)                                  \
	SONDE_LTTNG_SEQUENCE(SONDE_FLAG_UNWRITTEN | SONDE_FLAG_BIG_ENDIAN, type, #name, __VA_ARGS__)
#define lttng_ust_field_sequence_network_nowrite_hex(type, name, ...)                              \
	SONDE_LTTNG_SEQUENCE(SONDE_FLAG_UNWRITTEN | SONDE_FLAG_BIG_ENDIAN, type, #name, __VA_ARGS__)
#define lttng_ust_field_sequence_text_nowrite(type, name, ...)                                     \
	SONDE_LTTNG_SEQUENCE(SONDE_FLAG_UNWRITTEN | SONDE_FLAG_TEXT, type, #name, __VA_ARGS__)

#define lttng_ust_field_enum_value(name, value) { name, (uint64_t)(value), (uint64_t)(value), 0 },
#define lttng_ust_field_enum_range(name, first, last)                                              \
	{ name, (uint64_t)(first), (uint64_t)(last), 0 },
#define lttng_ust_field_enum_auto(name) { name, 0, 0, 1 },

#endif
