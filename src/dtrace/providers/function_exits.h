/* The instructions by which a function is left. */
#pragma once

#include "dtrace/providers/function_code.h"

enum d_exit_kind {
	D_EXIT_RETURN,
	D_EXIT_TAIL_CALL,
	D_EXIT_UNSURE, /* a jump of which not even its probe could tell */
};

struct d_exit {
	uint64_t address;
	enum d_exit_kind kind;
	/* Where a tail call leads; both are 0 if that is computed. */
	uint64_t target;
	uint64_t slot; /* the address of the pointer that it, or its PLT entry, jumps through */
	struct d_tail_call_step step; /* with no role yet */
};

typedef VECTOR(struct d_exit) d_exits;

void d_list_exits(struct d_binary *binary, const struct d_function_code *code, d_exits *exits);
