/* Machine code with no unwind tables: its instructions, its functions and its frames. */
#include "fuzz.h"
#include "unwind/inferred_rules.h"

#define CODE_ADDRESS 0x1000
#define ADDRESSES_TRIED 24

static void visit(struct function_map *map, uint64_t address)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	struct operation operation =
		decode_operation(map->file->abi, elf_file_code_at(map->file, address));
	const struct inferred_function *function = function_map_find(map, address);
	struct cfi_row row;

	fuzz_require(operation.size &&
		     address + operation.size <= CODE_ADDRESS + map->file->image.size);
	if (function) {
		fuzz_require(function->start >= CODE_ADDRESS &&
			     address - function->start < function->size);
		fuzz_require(function_map_find(map, function->start) == function);
		function_map_falls_into(map, function->start, address);
	}
	for (int is_return_address = 0; is_return_address < 2; is_return_address++) {
		if (!infer_rules(map, function, address, is_return_address, &arena, &row))
			continue;
		fuzz_require(row.cfa.kind != CFI_UNDEFINED);
		for (size_t i = 0; i < REGISTER_COUNT; i++)
			fuzz_require(row.registers[i].source < REGISTER_COUNT);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	bool is_64_bit = size % 4;
	GElf_Phdr segment = { .p_type = PT_LOAD, .p_vaddr = CODE_ADDRESS, .p_filesz = size };
	const struct elf_file file = { .image = { data, size },
				       .owns_heap_image = true,
				       .abi = abi_for_elf(is_64_bit ? EM_X86_64 : EM_386,
							  is_64_bit),
				       .segments = { &segment, 1, 1 } };
	CLEANUP(cfi_table_deinit) struct cfi_table tables;
	CLEANUP(function_map_deinit) struct function_map map;

	cfi_table_init(&tables, &file);
	function_map_init(&map, &tables);
	for (size_t offset = 0; offset < size; offset += size / ADDRESSES_TRIED | 1)
		visit(&map, CODE_ADDRESS + offset);
	return 0;
}
