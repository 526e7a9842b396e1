/* Offsets in the structures of one CPython version. A member that it lacks is 0. */
#pragma once

#include "runtimes/python/bpf/abi.h"

struct python_layout {
	__u16 minor_version;
	struct python_chain chain;
	/* Where _PyRuntime itself states three of the chain's offsets, which bug fixes may move. */
	__u16 published_first_interpreter;
	__u16 published_next_interpreter;
	__u16 published_first_thread;
	__u16 code_instructions;
	__u16 bytes_contents;
	__u16 type_shared_keys;
	__u16 type_instance_size;
	__u16 type_dict_offset;
	__u16 dict_values;
	__u16 keys_count;
	__u16 values_items;
};

/* It ends with a row of zeroes. */
extern const struct python_layout python_layouts[];
