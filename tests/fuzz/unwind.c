/* An ELF file: its unwind tables, Go's table, symbols, DWARF and static probes. */
#include "base/file.h"
#include "fuzz.h"
#include "symbols/elf/usdt_notes.h"
#include "symbols/symbolizer.h"
#include "unwind/dwarf_expression.h"
#include "unwind/unwind_rule.h"

#define ADDRESSES_IN_A_SEGMENT 96
#define MOST_SEGMENTS 8
#define STACK_ADDRESS 0x1000

static void evaluate(const struct cfi_rule *cfi, const struct abi *abi, struct span stack)
{
	const struct stack_piece piece = { STACK_ADDRESS, stack.size, stack.data };
	struct registers registers = { .abi = abi };
	uint64_t result = 0;

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers.values[i] = STACK_ADDRESS + i * sizeof(uint64_t);
	if (cfi->kind == CFI_AT_EXPRESSION || cfi->kind == CFI_IS_EXPRESSION)
		dwarf_expression_evaluate(cursor_over(cfi->expression, cfi->expression_size),
					  &registers, &(struct stack_copy){ &piece, .count = 1 },
					  registers.values, &result);
}

static void visit(struct unwind_tables *tables, struct symbolizer *symbolizer, uint64_t address)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) symbolized_frames names = { 0 };
	const struct elf_file *file = tables->file;
	struct unwind_rule_place place;
	const struct unwind_rule *rule =
		unwind_rule_build(tables, address, address % 2, &arena, &place);

	evaluate(&rule->cfa, file->abi, file->image);
	for (size_t i = 0; i < rule->rule_count; i++) {
		fuzz_require(rule->rules[i].target < REGISTER_COUNT);
		evaluate(&rule->rules[i], file->abi, file->image);
	}
	symbolize_address(symbolizer, place.address, &place.function_start, &arena, &names);
	symbolizer_function_size(symbolizer, place.function_start);
	vector_each(name, &names)
		fuzz_require(!name->function || strlen(name->function) < MIB);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* On the heap, where the sanitizer sees its ends. */
	struct elf_file *file =
		elf_file_create_in_memory(memcpy(reallocate(NULL, size, 1), data, size), size);
	CLEANUP(free_pointer_at) usdt_notes probes = { 0 };
	struct unwind_tables tables;

	if (!file)
		return 0;
	struct symbolizer *symbolizer = symbolizer_create(
		file, "/input", file->build_id, (struct debug_search){ .root = OWN_ROOT });

	unwind_tables_init(&tables, file, "/input", (struct debug_search){ .root = OWN_ROOT });
	for (size_t i = 0; i < MIN(file->segments.count, MOST_SEGMENTS); i++) {
		const GElf_Phdr *segment = &file->segments.items[i];
		uint64_t step = segment->p_filesz / ADDRESSES_IN_A_SEGMENT | 1;

		for (size_t n = 0; segment->p_flags & PF_X && n < ADDRESSES_IN_A_SEGMENT; n++)
			visit(&tables, symbolizer, segment->p_vaddr + n * step);
	}
	usdt_notes_read(file, &probes);
	elf_file_code_checksum(file);
	unwind_tables_deinit(&tables);
	symbolizer_destroy(symbolizer);
	return 0;
}
