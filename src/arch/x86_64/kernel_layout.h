/* The x86-64 kernel's pt_regs, signal frames and address ranges. BPF programs include this too, so
 * it needs no libc. */
#pragma once

#include <linux/types.h>

/* The kernel's struct pt_regs. */
struct kernel_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 syscall_number, ip, cs, flags, sp, ss;
};

#define USER_CODE_SEGMENT_32 0x23
#define USER_PRIVILEGE_BITS 3
/* TS_COMPAT, in thread_info's status. */
#define THREAD_IN_32_BIT_CALL 2
#define LOWEST_USER_ADDRESS 0x10000
#define USER_ADDRESS_END (1ULL << 56)
/* PROC_PID_INIT_INO: the inode of the initial pid namespace. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define STACK_PAGE_SIZE 4096ULL
/* A function may keep data this far below the stack pointer. */
#define RED_ZONE_SIZE 128

/* The size of endbr64, with which a function may start. */
#define BRANCH_MARKER_SIZE 4

/* The kernel's own code lies in this range, and starts at a multiple of the alignment. */
#define KERNEL_IMAGE_START 0xffffffff80000000ULL
#define KERNEL_IMAGE_END 0xffffffffc0000000ULL
#define KERNEL_MODULES_END 0xffffffffff000000ULL
#define KERNEL_LINK_ADDRESS 0xffffffff81000000ULL
#define KERNEL_IMAGE_ALIGNMENT 0x200000ULL

/*
 * A signal frame lies just under the saved floating-point state, whose size depends on the CPU.
 * These are distances down from that state.
 */
#define SIGNAL_FP_STATE_ALIGNMENT 64ULL
#define SIGNAL_FP_STATE_POINTER_BELOW 224
#define SIGNAL_STACK_POINTER_BELOW 288

/* poll, select, epoll_wait, pselect6, ppoll, epoll_pwait and epoll_pwait2. */
static inline int syscall_polls(__u64 number)
{
	return number == 7 || number == 23 || number == 232 || number == 270 || number == 271 ||
	       number == 281 || number == 441;
}

/* The flags that a jump may test, as a number below 32: from the lowest bit, CF, PF, ZF, SF, OF. */
static inline unsigned kernel_registers_conditions(const struct kernel_registers *registers)
{
	__u64 flags = registers->flags;

	return (unsigned)((flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 12) | (flags >> 7 & 16));
}

/* As syscall_polls(), for a 32-bit program; with _newselect and the time64 forms. */
static inline int syscall_polls_32(__u64 number)
{
	return number == 168 || number == 82 || number == 142 || number == 256 || number == 308 ||
	       number == 309 || number == 319 || number == 413 || number == 414 || number == 441;
}
