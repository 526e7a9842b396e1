/*
 * Classifies the instructions on which uprobes are placed, and the jumps that may leave a function.
 */
#pragma once

#include "arch/code.h"
#include "arch/disassembler.h"

/* Whether the kernel can execute the instruction out of line correctly. */
bool probe_point_is_safe(struct span code);
/*
 * Whether the jump at `index` goes through a switch's relative jump table, and so stays in its
 * function.
 */
bool probe_point_is_switch(const struct instruction *instructions, size_t index);
/* Whether it is a `notrack` jump, which compilers make only for a switch. */
bool probe_point_is_untracked(struct code_point point);
/* The address of the absolute jump table that the jump indexes, if it names one; else 0. */
uint64_t probe_point_jump_table(const struct instruction *jump);
/*
 * For a jump that tests only flags: a bit for each value of kernel_registers_conditions() with
 * which it is not taken.
 */
bool probe_point_condition(struct span code, uint32_t *stays_if);
/* Whether the instructions switch stacks, as swapcontext() and longjmp() do. */
bool probe_point_switches_stack(const struct instruction *instruction);
/* Whether it has a `lock` prefix, which glibc jumps past while a process has one thread. */
bool probe_point_is_locked(const struct instruction *instruction);
bool probe_point_is_system_call(const struct instruction *instruction);
/* Since Linux 6.18, a uprobe on a long nop becomes a call, which clobbers the red zone. */
bool probe_point_may_become_call(const struct instruction *instruction);
/* Whether the jump is unconditional. */
bool probe_point_always_jumps(const struct instruction *instruction);
bool probe_point_falls_through(const struct instruction *instruction);
bool probe_point_is_padding(const struct instruction *instruction);
/* Whether the code starts with the nop of a USDT probe from sys/sdt.h. */
bool probe_point_is_usdt_nop(struct span code);
/* A quick scan with no decoding: false only if no jump in the code leads to its first byte. */
bool probe_point_may_loop_to_start(struct span code);
/*
 * Where stacks can move, a function's prologue runs again once its stack has grown. Returns the
 * first instruction past the prologue's stack check.
 */
size_t probe_point_past_stack_check(const struct instruction *instructions, size_t count);
