/* Compiles bpf/chain.h for user space, where it reads CPython's structures from a stack_copy. */
#pragma once

#include "runtimes/python/bpf/abi.h"
#include "unwind/raw_sample.h"

static inline int python_read(void *memory, void *into, __u32 size, __u64 address)
{
	return stack_copy_read_bytes(memory, address, into, size);
}

#include "runtimes/python/bpf/chain.h"
