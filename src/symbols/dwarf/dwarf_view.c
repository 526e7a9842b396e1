/*
 * libdw never sees a real file. It gets an ELF descriptor that is built in memory, whose sections
 * point to bytes that live elsewhere. That has three uses:
 *
 * - The sections may be in a form that this libdw cannot read: compressed with zstd, or slices of a
 *   DWARF package.
 * - It unpacks none of the large sections that Sonde has no use for, such as .debug_loclists.
 * - It finds no .gnu_debugaltlink, whose path it would open unchecked, and block on if that were a
 *   FIFO. It would also open a .dwo file, but only if it is asked for a skeleton's split unit:
 * never pass a `subdie` to dwarf_get_units() or dwarf_cu_info().
 */
#include "symbols/dwarf/dwarf_view.h"

#include <string.h>

static const char *const section_names[DEBUG_SECTION_COUNT] = {
	[DEBUG_INFO] = ".debug_info",
	[DEBUG_TYPES] = ".debug_types",
	[DEBUG_ABBREV] = ".debug_abbrev",
	[DEBUG_STR] = ".debug_str",
	[DEBUG_STR_OFFSETS] = ".debug_str_offsets",
	[DEBUG_LINE] = ".debug_line",
	[DEBUG_LINE_STR] = ".debug_line_str",
	[DEBUG_ADDR] = ".debug_addr",
	[DEBUG_RANGES] = ".debug_ranges",
	[DEBUG_RNGLISTS] = ".debug_rnglists",
};

/* libdw does not check that a string ends within its section. */
static void drop_unterminated_string(struct span *strings)
{
	while (strings->size && strings->data[strings->size - 1])
		strings->size--;
}

bool dwarf_sections_read(struct dwarf_sections *sections, const struct elf_file *file,
			 const char *suffix)
{
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		AUTO_FREE char *name = string_format("%s%s", section_names[i], suffix);
		const struct elf_section *section = elf_file_debug_section(file, name);

		sections->bytes[i] = elf_section_bytes(section);
		if (section && section->header.sh_size && !sections->bytes[i].data)
			return false;
	}
	drop_unterminated_string(&sections->bytes[DEBUG_STR]);
	drop_unterminated_string(&sections->bytes[DEBUG_LINE_STR]);
	elf_file_release_pages(file);
	return true;
}

/* Returns the new section's Elf_Data, or NULL. */
static Elf_Data *add_section(struct dwarf_view *view, const char *name, uint32_t type,
			     struct span bytes)
{
	GElf_Shdr header = { .sh_name = (uint32_t)view->names.size,
			     .sh_type = type,
			     .sh_size = bytes.size };
	Elf_Scn *section = elf_newscn(view->elf);
	Elf_Data *data = elf_newdata(section);

	if (!data || !gelf_update_shdr(section, &header))
		return NULL;
	buffer_append(&view->names, name, strlen(name) + 1);
	data->d_buf = (void *)bytes.data;
	data->d_size = bytes.size;
	return data;
}

static bool add_sections(struct dwarf_view *view)
{
	static const uint8_t no_frames[sizeof(uint32_t)];
	Elf_Data *names;

	buffer_append_byte(&view->names, 0);
	names = add_section(view, ".shstrtab", SHT_STRTAB, (struct span){ NULL, UINT16_MAX });
	/* libdw wants a section that stands alone, and a file of dwz's may have only strings. */
	if (!names || !add_section(view, ".debug_frame", SHT_PROGBITS,
				   (struct span){ no_frames, sizeof(no_frames) }))
		return false;
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		if (view->sections.bytes[i].size &&
		    !add_section(view, section_names[i], SHT_PROGBITS, view->sections.bytes[i]))
			return false;
	}
	names->d_buf = view->names.data;
	names->d_size = view->names.size;
	return true;
}

bool dwarf_view_init(struct dwarf_view *view, const struct elf_file *file,
		     const struct dwarf_sections *sections)
{
	GElf_Ehdr header = { .e_type = ET_DYN,
			     .e_machine = file->header.e_machine,
			     .e_shstrndx = 1 };

	*view = (struct dwarf_view){ *sections, .elf = elf_clone(file->elf, ELF_C_EMPTY) };
	memcpy(header.e_ident, file->header.e_ident, sizeof(header.e_ident));
	if (gelf_newehdr(view->elf, gelf_getclass(file->elf)) &&
	    gelf_update_ehdr(view->elf, &header) && add_sections(view))
		view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
	return view->dwarf;
}

void dwarf_view_deinit(struct dwarf_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	buffer_deinit(&view->names);
	*view = (struct dwarf_view){ 0 };
}
