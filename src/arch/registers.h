/* A thread's user registers, by their DWARF numbers, and the ABIs that give them meaning. */
#pragma once

#include "base/cursor.h"

#ifndef __x86_64__
#error "Sonde runs on x86-64 only"
#endif

#define REGISTER_COUNT 17

/* An ABI that this architecture runs, such as its 64-bit or its 32-bit one. */
struct abi {
	uint8_t word_size;
	uint8_t stack_pointer;
	uint8_t frame_pointer;
	uint8_t program_counter; /* also the column of the return address */
	uint8_t call_result;
};

/* By ELF's e_machine and class. NULL if such programs do not run on this architecture. */
const struct abi *abi_for_elf(unsigned machine, bool is_64_bit);

struct registers {
	const struct abi *abi; /* NULL if the thread has no user state */
	uint64_t values[REGISTER_COUNT];
};

static inline uint64_t registers_pc(const struct registers *registers)
{
	return registers->values[registers->abi->program_counter];
}

static inline uint64_t registers_sp(const struct registers *registers)
{
	return registers->values[registers->abi->stack_pointer];
}

struct kernel_registers;
void registers_from_kernel(struct registers *registers, const struct kernel_registers *saved);

/* The value of a register that was not captured. It is no canonical address. */
#define REGISTER_UNKNOWN 0xdead00000000dead
/* For a thread of which only the PC and the stack pointer are known. */
void registers_from_pc_and_sp(struct registers *registers, uint64_t pc, uint64_t sp);

/* perf's sample_regs_user: the general registers and the program counter. */
#define PERF_REGISTER_MASK 0xff01ff
/* Reads a sample's PERF_SAMPLE_REGS_USER part. */
void registers_from_perf(struct registers *registers, uint64_t mask, struct cursor *sample);

/* A register's offset in the signal frame, from the stack pointer of the sigreturn trampoline. */
unsigned signal_frame_offset(unsigned dwarf_register);

/* The number of words in a struct kernel_registers. */
#define SAVED_REGISTER_COUNT 21
/* By a name such as RAX, or SP, PC, FP, R0 and R1 on any CPU. -1 if there is none. */
int saved_register_index(const char *name);
