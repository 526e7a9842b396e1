/* Recognizes calls, prologues and stubs in machine code, where there is no CFI or symbol. */
#pragma once

#include "base/common.h"

/* An address in machine code, with all the readable code around it. */
struct code_point {
	struct span code;
	size_t offset;
	uint64_t address;
};

static inline struct code_point code_point_after(struct code_point point, uint64_t distance)
{
	return (struct code_point){ point.code, point.offset + distance, point.address + distance };
}

enum code_shape {
	SHAPE_UNKNOWN,
	SHAPE_NO_FRAME, /* about to enter or to return: the return address is on top of the stack */
	SHAPE_FRAME_POINTER_PUSHED, /* but not yet set */
	SHAPE_AFTER_CLONE,	    /* both the parent and a thread with an empty stack come here */
	SHAPE_SIGRETURN,
};

enum code_shape code_shape_at(struct code_point point);
/* Whether a call of __x86.get_pc_thunk ends here, in a function that has yet to build its frame. */
bool code_is_before_prologue(struct code_point point);
/* Whether the code here starts with endbr, CET's mark for a target of indirect branches. */
bool code_is_branch_target(struct code_point point);
/* Whether the function that starts here sets up a frame pointer. */
bool code_builds_frame(struct code_point point);
/* Whether the function that starts here first drops its stack pointer, as __start_context does. */
bool code_abandons_stack(struct code_point point);
/* Whether a call instruction ends here. `target` becomes its target, or 0 if that is computed. */
bool code_follows_call(struct code_point point, uint64_t *target);
/* Whether an indirect call through a fixed address, such as a GOT slot, ends here. */
bool code_follows_global_call(struct code_point point);
/* The target, if the bytes here decode as a jump or a branch with a rel32; else 0. */
uint64_t code_far_branch(struct code_point point);
/* Whether linkers fill the space between functions with this byte. */
bool code_is_filler(uint8_t byte);
/* For a PLT entry: the address of the pointer that it jumps through, or 0. */
uint64_t code_plt_slot(struct code_point point);
/*
 * The PC-relative target, if the bytes here decode as a call, a jump or a load; else 0. It also
 * gives the instruction's end. Unlike decode_reference(), it knows short jumps and the pointers
 * that indirect calls go through.
 */
uint64_t code_relative_reference(struct code_point point, uint64_t *end);
