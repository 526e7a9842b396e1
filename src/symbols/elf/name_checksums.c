#include "symbols/elf/name_checksums.h"

#include <zlib.h>

#include "symbols/elf/symbol_table.h"

/* A pass over a section keeps only this much of it in memory. */
#define SCAN_STEP MIB

/* Adds a section's bytes as they are stored, compressed or not. */
static uint32_t add_section(uint32_t sum, const struct elf_file *file,
			    const struct elf_section *section)
{
	if (!section)
		return sum;
	struct cursor rest = cursor_at(file->image, section->header.sh_offset);
	size_t size = MIN(rest.left, section->header.sh_size);

	for (size_t done = 0; done < size; done += SCAN_STEP) {
		sum = (uint32_t)crc32_z(sum, rest.next + done, MIN(size - done, SCAN_STEP));
		if (size > SCAN_STEP)
			elf_file_release_pages(file);
	}
	return sum;
}

/* A sum, since removing the debug data may reorder the symbols. */
static uint32_t sum_functions(const struct elf_file *file)
{
	CLEANUP(free_pointer_at) symbol_vector functions = { 0 };
	uint32_t sum = 0;

	if (elf_file_section_of_type(file, SHT_SYMTAB))
		symbol_list_functions(file, &functions);
	vector_each(function, &functions)
		sum += (uint32_t)crc32_z((uint32_t)function->address,
					 (const uint8_t *)function->name, strlen(function->name));
	return sum;
}

struct name_checksums name_checksums_of(const struct elf_file *file)
{
	static const char *const dwarf[] = { ".debug_line", ".debug_line_str", ".debug_str" };
	struct name_checksums sums = {
		.exports = add_section(0, file, elf_file_section(file, ".dynstr")),
		.functions = sum_functions(file),
		.debug_link = add_section(0, file, elf_file_section(file, ".gnu_debuglink")),
	};

	for (size_t i = 0; i < COUNT_OF(dwarf); i++)
		sums.dwarf = add_section(sums.dwarf, file, elf_file_debug_section(file, dwarf[i]));
	elf_file_release_pages(file);
	return sums;
}

static bool may_match(uint32_t a, uint32_t b)
{
	return !a || !b || a == b;
}

bool name_checksums_admit(struct name_checksums recorded, const struct elf_file *file)
{
	struct name_checksums own = name_checksums_of(file);

	return may_match(own.exports, recorded.exports) &&
	       may_match(own.functions, recorded.functions) &&
	       may_match(own.dwarf, recorded.dwarf) &&
	       may_match(own.debug_link, recorded.debug_link);
}
