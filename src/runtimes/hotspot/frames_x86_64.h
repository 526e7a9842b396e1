/* How HotSpot's generated code uses the stack and the registers on x86-64. */
#pragma once

#include "arch/code.h"

/* The interpreter's registers, by their DWARF numbers. */

/* rax: the return address, while a method's locals are pushed. */
#define HOTSPOT_LOOSE_RETURN_REGISTER 0
/* rbx: the Method on entry to the interpreter; on leaving, the caller's sp. */
#define HOTSPOT_METHOD_REGISTER 3
/* r13: the bytecode pointer. On entry it has the caller's sp; on leaving, the return address. */
#define HOTSPOT_BYTECODE_REGISTER 13

/* Words of an interpreted frame, from the frame pointer. */
#define HOTSPOT_CALLER_SP_SLOT (-1)
#define HOTSPOT_METHOD_SLOT (-3)
#define HOTSPOT_BYTECODE_SLOT (-8)
#define HOTSPOT_8_BYTECODE_SLOT (-7)

/* How many bytes of code the functions below need on each side of the PC. */
#define HOTSPOT_CODE_WINDOW 48

enum hotspot_stage {
	HOTSPOT_FRAME_WHOLE,
	HOTSPOT_FRAME_UNSAVED, /* allocated, with the caller's frame pointer still live */
	HOTSPOT_FRAME_PUSHED,  /* only the frame pointer has been pushed */
	HOTSPOT_FRAME_NONE,
	/* The interpreter has left the frame, and has the return address in a register. */
	HOTSPOT_FRAME_POPPED,
};

enum hotspot_stage hotspot_stage_in_prologue(struct code_point point);
enum hotspot_stage hotspot_stage_in_body(struct code_point point);
enum hotspot_stage hotspot_stage_in_interpreter(struct code_point point);
