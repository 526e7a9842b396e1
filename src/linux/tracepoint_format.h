/* The fields of a tracepoint's record, parsed from its format file in tracefs and classified. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

enum tracepoint_field_kind {
	TRACEPOINT_INTEGER,
	TRACEPOINT_POINTER,
	TRACEPOINT_ARRAY, /* also a struct, or a number of an odd size, as an array of bytes */
	/* __data_loc or __rel_loc: two 16-bit numbers, the offset and the length of the data. */
	TRACEPOINT_DYNAMIC_ARRAY,
};

struct tracepoint_field {
	const char *name;
	const char *type; /* in C, as the format spells it */
	enum tracepoint_field_kind kind;
	uint32_t offset;
	uint32_t size;
	/* Of a TRACEPOINT_ARRAY; else 0. A flexible array member has a count of 0 too. */
	uint32_t element_size;
	uint32_t element_count;
	bool is_signed;
	bool is_text;	  /* an array of either kind whose elements are characters */
	bool is_relative; /* __rel_loc: the data's offset counts from the end of this field */
};

typedef VECTOR(struct tracepoint_field) tracepoint_field_vector;

/*
 * Gives the fields after the common ones, in order, or fails unless it can give them all. `name` is
 * GROUP:NAME. The vector's items and their text live in `arena`, so it cannot grow.
 */
MUST_CHECK struct error *tracepoint_format_parse(const char *name, const char *format,
						 struct arena *arena,
						 tracepoint_field_vector *fields);
/* The same for a tracepoint of the running kernel. */
MUST_CHECK struct error *tracepoint_format_read(const char *name, struct arena *arena,
						tracepoint_field_vector *fields);
/* Those of a system call's sys_enter tracepoint, less its number. False if none describes it. */
bool tracepoint_format_read_syscall(const char *call, struct arena *arena,
				    tracepoint_field_vector *arguments);
