/* The BPF disassembler for -S, in the notation of the kernel's verifier. */
#include <inttypes.h>

#include "dtrace/generate/generate.h"

static void append_operand(struct buffer *text, const struct bpf_insn *instruction)
{
	if (BPF_SRC(instruction->code) == BPF_X)
		buffer_format(text, "r%d", instruction->src_reg);
	else
		buffer_format(text, "%d", instruction->imm);
}

static void append_arithmetic(struct buffer *text, const struct bpf_insn *instruction)
{
	static const char *const operators[16] = { "+=",  "-=", "*=", "/=", "|=", "&=",	  "<<=",
						   ">>=", "",	"%=", "^=", "=",  "s>>=", "swap" };
	char width = BPF_CLASS(instruction->code) == BPF_ALU ? 'w' : 'r';

	if (BPF_OP(instruction->code) == BPF_NEG) {
		buffer_format(text, "%c%d = -%c%d", width, instruction->dst_reg, width,
			      instruction->dst_reg);
		return;
	}
	buffer_format(text, "%c%d %s ", width, instruction->dst_reg,
		      operators[instruction->code >> 4]);
	append_operand(text, instruction);
}

static void append_jump(struct buffer *text, const struct bpf_insn *instruction, ptrdiff_t next)
{
	static const char *const conditions[16] = { "",	   "==", ">", ">=", "&",  "!=", "s>",
						    "s>=", "",	 "",  "<",  "<=", "s<", "s<=" };
	int operation = BPF_OP(instruction->code);

	if (operation == BPF_EXIT) {
		buffer_append_text(text, "exit");
	} else if (operation == BPF_CALL && instruction->src_reg) {
		buffer_format(text, "call %td", next + instruction->imm);
	} else if (operation == BPF_CALL) {
		buffer_format(text, "call helper %d", instruction->imm);
	} else {
		if (operation != BPF_JA) {
			buffer_format(text, "if r%d %s ", instruction->dst_reg,
				      conditions[operation >> 4]);
			append_operand(text, instruction);
			buffer_append_byte(text, ' ');
		}
		buffer_format(text, "goto %td", next + instruction->off);
	}
}

static void append_access(struct buffer *text, const struct bpf_insn *instruction)
{
	static const int bits[] = { 32, 16, 8, 64 };
	int class = BPF_CLASS(instruction->code);

	if (class == BPF_LDX)
		buffer_format(text, "r%d = ", instruction->dst_reg);
	buffer_format(text, "*(u%d *)(r%d %+d)", bits[BPF_SIZE(instruction->code) >> 3],
		      class == BPF_LDX ? instruction->src_reg : instruction->dst_reg,
		      instruction->off);
	if (class == BPF_ST)
		buffer_format(text, " = %d", instruction->imm);
	else if (BPF_MODE(instruction->code) == BPF_ATOMIC)
		buffer_format(text, " += r%d, atomically%s", instruction->src_reg,
			      instruction->imm & BPF_FETCH ? ", which gets the old value" : "");
	else if (class == BPF_STX)
		buffer_format(text, " = r%d", instruction->src_reg);
}

static void append_wide_load(struct buffer *text, const struct bpf_insn *instruction,
			     ptrdiff_t next)
{
	buffer_format(text, "r%d = ", instruction->dst_reg);
	if (instruction->src_reg == BPF_PSEUDO_FUNC)
		buffer_format(text, "function at %td", next + instruction->imm);
	else if (instruction->src_reg == BPF_PSEUDO_BTF_ID)
		buffer_format(text, "kernel variable %d", instruction->imm);
	else if (instruction->src_reg)
		buffer_format(text, "%smap %d",
			      instruction->src_reg == BPF_PSEUDO_MAP_FD ? "" : "value of ",
			      instruction->imm);
	else
		buffer_format(text, "0x%" PRIx64,
			      (uint64_t)(uint32_t)instruction[1].imm << 32 |
				      (uint32_t)instruction->imm);
}

void d_disassemble(const struct d_program *program, struct buffer *text)
{
	vector_each(instruction, &program->code) {
		ptrdiff_t index = instruction - program->code.items;
		int class = BPF_CLASS(instruction->code);

		vector_each(function, &program->functions) {
			if (function->start == index)
				buffer_format(text, "%s:\n", function->name);
		}
		buffer_format(text, "%6td: ", index);
		if (class == BPF_LD)
			append_wide_load(text, instruction++, index + 1);
		else if (class == BPF_ALU || class == BPF_ALU64)
			append_arithmetic(text, instruction);
		else if (class == BPF_JMP || class == BPF_JMP32)
			append_jump(text, instruction, index + 1);
		else
			append_access(text, instruction);
		buffer_append_byte(text, '\n');
	}
}
