/* A binary, and the file that has the rest of its DWARF: a .dwo, a .dwp or a file of dwz's. */
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "fuzz.h"
#include "symbols/symbolizer.h"

#define MOST_ADDRESSES 256

/* An input is the binary's size in 4 bytes, the binary, and the other file. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	struct cursor binary = cursor_slice(&input, cursor_u32(&input));

	if (input.failed)
		return 0;
	/* The seeds' links all name this file, and so does the rule for a package. */
	const char *other = fuzz_file("a.dwp", (struct span){ input.next, input.left });
	AUTO_FREE char *path = string_format("%.*sa", (int)(text_base_name(other) - other), other);
	struct elf_file *file = elf_file_create_in_memory(
		memcpy(reallocate(NULL, binary.left + 1, 1), binary.next, binary.left),
		binary.left);

	if (!file)
		return 0;
	const struct elf_section *text = elf_file_section(file, ".text");
	struct symbolizer *symbolizer = symbolizer_create(
		file, path, file->build_id, (struct debug_search){ .root = OWN_ROOT });

	for (uint64_t i = 0; text && i < MOST_ADDRESSES; i++) {
		CLEANUP(arena_deinit) struct arena arena = { 0 };
		CLEANUP(free_pointer_at) symbolized_frames names = { 0 };
		uint64_t address = text->header.sh_addr + text->header.sh_size * i / MOST_ADDRESSES;

		symbolize_address(symbolizer, address, &(uint64_t){ address }, &arena, &names);
		symbolizer_was_built_from(symbolizer, address, (const uint8_t[MD5_SIZE]){ 1 });
		vector_each(name, &names)
			fuzz_require(!name->function || strlen(name->function) < MIB);
	}
	symbolizer_release_pages(symbolizer);
	symbolizer_destroy(symbolizer);
	return 0;
}
