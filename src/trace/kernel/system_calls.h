/*
 * Tells which system call a record of raw_syscalls is about.
 *
 * The record has only a number, which means one call to a 64-bit program and another to a 32-bit
 * one or to `int 0x80`. So each sample also has a few of the thread's registers.
 */
#pragma once

#include "arch/system_calls.h"
#include "base/buffer.h"
#include "base/map.h"

/* A call's slot is its number, or CALL_UNKNOWN; plus CALL_SLOTS_32 if it is a 32-bit one. */
#define CALL_UNKNOWN SYSTEM_CALL_LIMIT
#define CALL_SLOTS_32 (CALL_UNKNOWN + 1)
#define CALL_SLOT_COUNT (2 * (size_t)CALL_SLOTS_32)
#define UNKNOWN_CALL_NAME "unknown"
/* In a record. */
#define CALL_NUMBER_OFFSET 8

/* All zeroes knows no threads. */
struct kernel_calls {
	struct map entered; /* by tid, a slot plus 1; only where the return alone would mislead */
};

/* NULL if the slot is not in use. */
const char *kernel_call_name(size_t slot);
/* Appends " || id == N" for each number under which the kernel may report that call. */
void kernel_call_append_numbers(size_t slot, struct buffer *filter);

/* `registers` is the sample's PERF_SAMPLE_REGS_USER part. */
size_t kernel_calls_enter(struct kernel_calls *calls, int32_t tid, struct span record,
			  struct cursor registers);
size_t kernel_calls_leave(struct kernel_calls *calls, int32_t tid, struct span record,
			  struct cursor registers);
