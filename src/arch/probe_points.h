/* What a breakpoint needs to know about the instruction that it replaces. */
#pragma once

#include "arch/code.h"
#include "arch/disassembler.h"

/* Whether the kernel can run the instruction elsewhere, and get it right. */
bool probe_point_is_safe(struct span code);
/* Whether the jump at `index` picks a case from a table of distances, and so stays in its function.
 */
bool probe_point_is_switch(const struct instruction *instructions, size_t index);
/* Whether it is a `notrack` jump, which compilers make only for a switch. */
bool probe_point_is_untracked(struct code_point point);
/* The address of the table of pointers that the jump indexes, if it names one; else 0. */
uint64_t probe_point_jump_table(const struct instruction *jump);
/*
 * For a jump that tests only flags: a bit for each value of kernel_registers_conditions() with
 * which it is not taken.
 */
bool probe_point_condition(struct span code, uint32_t *stays_if);
/* As swapcontext() and longjmp() do. */
bool probe_point_switches_stack(const struct instruction *instruction);
/* glibc jumps past that prefix while a process has one thread. */
bool probe_point_is_locked(const struct instruction *instruction);
bool probe_point_is_system_call(const struct instruction *instruction);
/* Since Linux 6.18, a probe on a long nop is a call, which writes under the stack pointer. */
bool probe_point_may_become_call(const struct instruction *instruction);
/* Whether it jumps whatever the flags say. */
bool probe_point_always_jumps(const struct instruction *instruction);
bool probe_point_falls_through(const struct instruction *instruction);
bool probe_point_is_padding(const struct instruction *instruction);
/* Whether the code starts as a probe of sys/sdt.h does. */
bool probe_point_is_mark(struct span code);
/* A quick look, with no decoding: false only if no jump in the code leads to its first byte. */
bool probe_point_may_loop_to_start(struct span code);
/* Where stacks can move, a function's start runs again once its stack has grown. Gives the first
 * instruction past that check. */
size_t probe_point_past_stack_check(const struct instruction *instructions, size_t count);
