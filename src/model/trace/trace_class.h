/* What all the traced events of one kind have in common. */
#pragma once

#include "model/strings.h"

enum value_kind {
	VALUE_UNSIGNED,
	VALUE_SIGNED,
	VALUE_HEX,
	VALUE_FLOAT,
	VALUE_TEXT,
	VALUE_LABEL, /* text that stands for a number */
	VALUE_CODE,
};

enum trace_role {
	ROLE_POINT,
	ROLE_COUNTER, /* its first field is the counter's value */
	ROLE_BEGIN,
	ROLE_END,
	ROLE_SWITCH,
	ROLE_WAKEUP,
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
	enum trace_role role;
	enum slice_kind slice_kind;
	bool is_kernel;
};
