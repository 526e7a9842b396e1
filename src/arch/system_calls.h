/*
 * The names, numbers and argument registers of system calls. Unless a name says otherwise, they are
 * those of the 64-bit ABI.
 */
#pragma once

#include "base/cursor.h"

#define SYSTEM_CALL_LIMIT 512
#define SYSTEM_CALL_ARGUMENT_COUNT 6
#define HIGHEST_ERRNO 4095
/* The architecture of these tables, as uname() names it. */
#define SYSTEM_CALL_MACHINE "x86_64"
/* The prefix of each system call's kernel symbol. */
#define SYSTEM_CALL_PREFIX "__x64_sys_"

/* NULL if the number is not in use. */
const char *system_call_name(uint32_t number);
const char *system_call_name_32(uint32_t number);
/* Whether that 32-bit call exists, and has no 64-bit namesake. */
bool system_call_is_only_32(uint32_t number);
/* Whether this 32-bit call takes the same arguments as its 64-bit namesake, if it has one. */
bool system_call_is_alike_32(const char *name);
/*
 * A call without arguments has one kernel function for both ABIs, which may go by its 32-bit
 * symbol. For such a symbol, returns what follows SYSTEM_CALL_PREFIX in the 64-bit one; else NULL.
 */
const char *system_call_of_shared_function(const char *function);
/* The offset of an argument's register in struct kernel_registers. */
size_t system_call_argument_offset(unsigned index);

/* The ABI whose table a system call's number is from. */
enum system_call_abi {
	CALL_ABI_64,
	CALL_ABI_32, /* also by `int 0x80` in a 64-bit program */
	CALL_ABI_UNKNOWN,
};

/* perf's sample_regs_user to tell the ABI: bx, cx, si, di and bp at entry; cx and ip at exit. */
#define CALL_ENTRY_REGISTERS 0x76
#define CALL_EXIT_REGISTERS 0x104

/* From a sample's PERF_SAMPLE_REGS_USER part, and the six arguments as the kernel took them. */
enum system_call_abi system_call_abi_at_entry(struct cursor arguments, struct cursor registers);
enum system_call_abi system_call_abi_at_exit(uint64_t number, struct cursor registers);
