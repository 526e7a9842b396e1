/* The registers and their DWARF numbers, for x86-64; see arch/registers.h. */
#include "arch/registers.h"

#include <elf.h>
#include <linux/perf_event.h>

#include "arch/x86_64/kernel_layout.h"

static const struct abi abi_64 = {
	.word_size = 8,
	.stack_pointer = 7,
	.frame_pointer = 6,
	.program_counter = 16,
};

static const struct abi abi_32 = {
	.word_size = 4,
	.stack_pointer = 4,
	.frame_pointer = 5,
	.program_counter = 8,
};

const struct abi *abi_for_elf(unsigned machine, bool is_64_bit)
{
	if (machine == EM_X86_64 && is_64_bit)
		return &abi_64;
	return machine == EM_386 && !is_64_bit ? &abi_32 : NULL;
}

static void load(struct registers *registers, const struct kernel_registers *r, bool is_32_bit)
{
	if (!is_32_bit) {
		*registers = (struct registers){ &abi_64,
						 { r->ax, r->dx, r->cx, r->bx, r->si, r->di, r->bp,
						   r->sp, r->r8, r->r9, r->r10, r->r11, r->r12,
						   r->r13, r->r14, r->r15, r->ip } };
		return;
	}
	*registers = (struct registers){
		&abi_32, { r->ax, r->cx, r->dx, r->bx, r->sp, r->bp, r->si, r->di, r->ip }
	};
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers->values[i] &= UINT32_MAX;
}

void registers_from_kernel(struct registers *registers, const struct kernel_registers *saved)
{
	load(registers, saved, (uint16_t)saved->cs == USER_CODE_SEGMENT_32);
}

void registers_from_perf(struct registers *registers, uint64_t mask, struct cursor *sample)
{
	uint64_t kind = cursor_u64(sample);
	struct kernel_registers r = { 0 };
	/* In perf's order, the flags and segment registers lie between ip and r8. */
	__u64 *in_perf_order[64] = { &r.ax,  &r.bx,  &r.cx,  &r.dx,	   &r.si, &r.di,
				     &r.bp,  &r.sp,  &r.ip,  [16] = &r.r8, &r.r9, &r.r10,
				     &r.r11, &r.r12, &r.r13, &r.r14,	   &r.r15 };

	registers->abi = NULL;
	if (kind == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	for (; mask; mask &= mask - 1) {
		uint64_t value = cursor_u64(sample);

		if (in_perf_order[__builtin_ctzll(mask)])
			*in_perf_order[__builtin_ctzll(mask)] = value;
	}
	load(registers, &r, kind == PERF_SAMPLE_REGS_ABI_32);
}

unsigned signal_frame_offset(unsigned dwarf_register)
{
	/* Each register's word in struct sigcontext, which follows five words of the ucontext. */
	static const uint8_t slots[REGISTER_COUNT] = { 13, 12, 14, 11, 9, 8, 10, 15, 0,
						       1,  2,  3,  4,  5, 6, 7,	 16 };

	return (5U + slots[dwarf_register]) * abi_64.word_size;
}

void registers_from_pc_and_sp(struct registers *registers, uint64_t pc, uint64_t sp)
{
	/* Only a 32-bit program has both its PC and its stack pointer so low. */
	registers->abi =
		(sp | pc) >> 32 ? abi_for_elf(EM_X86_64, true) : abi_for_elf(EM_386, false);
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers->values[i] = REGISTER_UNKNOWN;
	registers->values[registers->abi->program_counter] = pc;
	registers->values[registers->abi->stack_pointer] = sp;
}

int saved_register_index(const char *name)
{
	static const char *const names[SAVED_REGISTER_COUNT][2] = {
		{ "R15" },	 { "R14" },	  { "R13" },	   { "R12" },	    { "RBP", "FP" },
		{ "RBX" },	 { "R11" },	  { "R10" },	   { "R9" },	    { "R8" },
		{ "RAX", "R0" }, { "RCX" },	  { "RDX", "R1" }, { "RSI" },	    { "RDI" },
		{ "ORIG_RAX" },	 { "RIP", "PC" }, { "CS" },	   { "RFL", "PS" }, { "RSP", "SP" },
		{ "SS" },
	};

	for (int i = 0; i < SAVED_REGISTER_COUNT; i++) {
		if (!strcmp(names[i][0], name) || (names[i][1] && !strcmp(names[i][1], name)))
			return i;
	}
	return -1;
}
