/* Reads strings, bytes and instance attributes from a CPython process. */
#pragma once

#include "base/buffer.h"
#include "runtimes/python/layout.h"
#include "unwind/raw_sample.h"

struct python_heap {
	const struct python_layout *layout;
	struct stack_copy *memory; /* the sample's pieces first, then the process's memory */
};

/* Both replace `out`. A string becomes UTF-8, and is cut if it is absurdly long. */
bool python_read_text(struct python_heap heap, uint64_t object, struct buffer *out);
bool python_read_bytes(struct python_heap heap, uint64_t object, struct buffer *out);
/* The address of a plain instance's attribute `name`, or 0. */
uint64_t python_attribute(struct python_heap heap, uint64_t object, const char *name);
