/* Finds the instructions that leave a function, returns and tail calls, for pid's return probes. */
#pragma once

#include "dtrace/providers/function_code.h"

enum d_exit_kind {
	D_EXIT_RETURN,
	D_EXIT_TAIL_CALL,
	D_EXIT_UNSURE, /* a jump that may or may not leave, as not even its probe can tell */
};

struct d_exit {
	uint64_t address;
	enum d_exit_kind kind;
	/* Where a tail call leads; both are 0 if the jump is otherwise indirect. */
	uint64_t target;
	uint64_t slot; /* the address of the pointer that it, or its PLT entry, jumps through */
	struct d_tail_call_step step; /* with no role yet */
};

typedef VECTOR(struct d_exit) d_exits;

void d_list_exits(struct d_binary *binary, const struct d_function_code *code, d_exits *exits);
