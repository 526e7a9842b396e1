/* Opens libdw on DWARF sections that Sonde has chosen and decompressed. */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "symbols/elf/elf_file.h"

/* The sections that lead from an address to its functions and lines. */
enum dwarf_section {
	DEBUG_INFO,
	DEBUG_TYPES,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_SECTION_COUNT,
};

struct dwarf_sections {
	struct span bytes[DEBUG_SECTION_COUNT]; /* empty for one that is absent */
};

/* All zeroes is a closed view. */
struct dwarf_view {
	struct dwarf_sections sections;
	Dwarf *dwarf;
	Elf *elf;
	struct buffer names;
};

/* `suffix` is "" or ".dwo". The bytes live in `file`. False if a section cannot be unpacked. */
bool dwarf_sections_read(struct dwarf_sections *sections, const struct elf_file *file,
			 const char *suffix);

/* Borrows the bytes. `file` gives the word size and the byte order. False if libdw refuses them. */
bool dwarf_view_init(struct dwarf_view *view, const struct elf_file *file,
		     const struct dwarf_sections *sections);
void dwarf_view_deinit(struct dwarf_view *view);
