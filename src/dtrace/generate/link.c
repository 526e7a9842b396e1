/*
 * Links a program with the BPF library, which the build compiles with one ELF section for each
 * function. The object file is Sonde's own, so it is read without checks.
 */
#include <elf.h>

#include "base/embedded.h"
#include "base/text.h"
#include "dtrace/generate/generator.h"

#define SECTION_PREFIX ".text."

static const void *contents(const Elf64_Shdr *section)
{
	return embedded_d_library_bpf_o.data + section->sh_offset;
}

static const Elf64_Ehdr *header(void)
{
	return (const Elf64_Ehdr *)embedded_d_library_bpf_o.data;
}

static const Elf64_Shdr *section_at(size_t index)
{
	return (const Elf64_Shdr *)(embedded_d_library_bpf_o.data + header()->e_shoff) + index;
}

static const char *name_of(const Elf64_Shdr *section)
{
	return (const char *)contents(section_at(header()->e_shstrndx)) + section->sh_name;
}

static const Elf64_Shdr *section_named(const char *name)
{
	for (size_t i = 0; i < header()->e_shnum; i++) {
		if (!strcmp(name_of(section_at(i)), name))
			return section_at(i);
	}
	return NULL;
}

static void relocate(struct d_emitter *emitter, const Elf64_Shdr *table, const Elf64_Rel *entry,
		     uint32_t start)
{
	const Elf64_Shdr *symbols = section_at(table->sh_link);
	const Elf64_Sym *symbol = (const Elf64_Sym *)contents(symbols) + ELF64_R_SYM(entry->r_info);
	const char *name = (const char *)contents(section_at(symbols->sh_link)) + symbol->st_name;
	uint32_t index = start + (uint32_t)(entry->r_offset / sizeof(struct bpf_insn));
	struct bpf_insn *instruction = &emitter->program->code.items[index];

	if (symbol->st_shndx != SHN_UNDEF) {
		instruction->src_reg =
			BPF_CLASS(instruction->code) == BPF_LD ? BPF_PSEUDO_FUNC : BPF_PSEUDO_CALL;
		d_push(emitter->script, &emitter->references,
		       { index, name_of(section_at(symbol->st_shndx)) + strlen(SECTION_PREFIX) });
	} else if (!strcmp(name, "d_memory")) {
		instruction[1].imm = instruction->imm;
		instruction->src_reg = BPF_PSEUDO_MAP_VALUE;
		instruction->imm = D_MAP_MEMORY;
	} else if (!strcmp(name, "d_thread_clocks")) {
		instruction->src_reg = BPF_PSEUDO_MAP_FD;
		instruction->imm = D_MAP_THREAD_CLOCKS;
	} else if (!strcmp(name, "d_frames")) {
		instruction->src_reg = BPF_PSEUDO_MAP_FD;
		instruction->imm = D_MAP_FRAMES;
	} else {
		instruction->src_reg = D_PSEUDO_MASK;
	}
}

/* Appends the function unless the program has it, and returns its first instruction's index. */
static uint32_t include(struct d_emitter *emitter, const char *name)
{
	struct d_script *script = emitter->script;
	struct d_program *program = emitter->program;
	uint32_t start = (uint32_t)program->code.count;

	vector_each(function, &program->functions) {
		if (!strcmp(function->name, name))
			return function->start;
	}
	const Elf64_Shdr *code = section_named(d_format_text(script, SECTION_PREFIX "%s", name));
	const Elf64_Shdr *table =
		section_named(d_format_text(script, ".rel" SECTION_PREFIX "%s", name));

	if (!code)
		d_fail(script, NULL, "Sonde's library lacks %s; build Sonde again", name);
	d_push(script, &program->functions, { name, start, text_starts_with(name, "d_") });
	for (size_t i = 0; i < code->sh_size / sizeof(struct bpf_insn); i++)
		d_emit(emitter, ((const struct bpf_insn *)contents(code))[i]);
	for (size_t i = 0; table && i < table->sh_size / sizeof(Elf64_Rel); i++)
		relocate(emitter, table, (const Elf64_Rel *)contents(table) + i, start);
	return start;
}

void d_link(struct d_emitter *emitter)
{
	for (size_t i = 0; i < emitter->references.count; i++) {
		struct d_reference reference = emitter->references.items[i];
		uint32_t start = include(emitter, reference.function);

		emitter->program->code.items[reference.from].imm =
			(int32_t)start - (int32_t)reference.from - 1;
	}
}
