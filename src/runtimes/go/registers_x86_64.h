/* Go's internal ABI on x86-64. Registers are named as the members of struct kernel_registers. */
#pragma once

#include "arch/x86_64/kernel_layout.h"

/* The current g is in a register, and in thread-local storage just below the thread pointer. */
#define GOROUTINE_REGISTER r14
#define GOROUTINE_BELOW_THREAD_POINTER 8

#define GO_ARGUMENT_REGISTERS(AT)                                                                  \
	AT(ax), AT(bx), AT(cx), AT(di), AT(si), AT(r8), AT(r9), AT(r10), AT(r11)
