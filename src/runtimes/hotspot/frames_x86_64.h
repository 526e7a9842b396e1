/* How HotSpot's generated code uses the stack and the registers on x86-64. */
#pragma once

#include "arch/code.h"

/* By their DWARF numbers. */
#define HOTSPOT_LOOSE_RETURN_REGISTER                                                              \
	0			  /* the return address, while a method's locals are pushed        \
				   */
#define HOTSPOT_METHOD_REGISTER 3 /* on entry to the interpreter; on leaving, the caller's sp */
#define HOTSPOT_BYTECODE_REGISTER                                                                  \
	13 /* on entry, the caller's sp; on leaving, the return address                            \
	    */

/* Words of an interpreted frame, from the frame pointer. */
#define HOTSPOT_CALLER_SP_SLOT (-1)
#define HOTSPOT_METHOD_SLOT (-3)
#define HOTSPOT_BYTECODE_SLOT (-8)
#define HOTSPOT_8_BYTECODE_SLOT (-7)

/* How much code the functions below want on each side of their place. */
#define HOTSPOT_CODE_WINDOW 48

enum hotspot_stage {
	HOTSPOT_FRAME_WHOLE,
	HOTSPOT_FRAME_UNSAVED, /* it has its size, and the frame pointer is still the caller's */
	HOTSPOT_FRAME_PUSHED,  /* it is only the saved frame pointer */
	HOTSPOT_FRAME_NONE,
	/* The interpreter has left the frame, and has the return address in a register. */
	HOTSPOT_FRAME_POPPED,
};

enum hotspot_stage hotspot_stage_in_prologue(struct code_point point);
enum hotspot_stage hotspot_stage_in_body(struct code_point point);
enum hotspot_stage hotspot_stage_in_interpreter(struct code_point point);
