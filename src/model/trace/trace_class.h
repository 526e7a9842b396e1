/*
 * An event class, as in CTF: the name, fields and kind that the traced events of one type share.
 */
#pragma once

#include "model/strings.h"

enum value_kind {
	VALUE_UNSIGNED,
	VALUE_SIGNED,
	VALUE_HEX,
	VALUE_FLOAT,
	VALUE_TEXT,
	VALUE_ENUMERATOR, /* the name of a value of an enumeration */
	VALUE_CODE,
};

/* What an event of the class marks. */
enum trace_kind {
	TRACE_KIND_POINT,
	TRACE_KIND_COUNTER, /* its first field is the counter's value */
	TRACE_KIND_BEGIN,
	TRACE_KIND_END,
	TRACE_KIND_SWITCH,
	TRACE_KIND_WAKEUP,
};

/* What lies between a begin and its end. */
enum slice_kind {
	SLICE_SPAN,
	SLICE_NAMED_SPAN, /* only the names of two events suggest it */
	SLICE_CALL,
	SLICE_SYSTEM_CALL,
	SLICE_KERNEL_WORK, /* such as an interrupt's handler */
};

struct trace_field {
	string_id name;
	enum value_kind kind;
};

struct trace_class {
	string_id name;
	uint32_t first_field;
	uint32_t field_count;
	enum trace_kind kind;
	enum slice_kind slice_kind;
	bool is_kernel;
};
