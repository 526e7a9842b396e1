#include "unwind/startup_files.h"

/* Appends the strings of one tag of the dynamic section. They point into the file. */
static void list_names(const struct elf_file *file, int64_t tag, text_vector *names)
{
	const struct elf_section *section = elf_file_section_of_type(file, SHT_DYNAMIC);
	Elf_Data *data = section ? elf_getdata(section->handle, NULL) : NULL;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
		const char *name =
			entry.d_tag == tag
				? elf_strptr(file->elf, section->header.sh_link, entry.d_un.d_val)
				: NULL;

		if (name)
			vector_push(names, name);
	}
}

static bool is_needed(const struct binary *binary, const text_vector *needed)
{
	CLEANUP(free_pointer_at) text_vector own = { 0 };

	if (binary->file->header.e_type == ET_EXEC || elf_file_section(binary->file, ".interp") ||
	    !strcmp(binary->path, VDSO_PATH))
		return true;
	list_names(binary->file, DT_SONAME, &own);
	vector_each(name, needed) {
		if (own.count && !strcmp(*name, own.items[0]))
			return true;
	}
	return false;
}

void startup_files_find(struct address_space *space, id_vector *places)
{
	AUTO_FREE bool *is_found = NEW_ARRAY(bool, space->mappings.count + 1);
	CLEANUP(free_pointer_at) text_vector needed = { 0 };

	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		for (size_t i = 0; i < space->mappings.count; i++) {
			const struct mapping *mapping = &space->mappings.items[i];

			if (is_found[i] || !mapping->binary || mapping->reuses_address ||
			    !address_space_find(space, mapping->start)->binary ||
			    !mapping->binary->file || !is_needed(mapping->binary, &needed))
				continue;
			list_names(mapping->binary->file, DT_NEEDED, &needed);
			is_found[i] = has_grown = true;
		}
	}
	for (uint32_t i = 0; i < space->mappings.count; i++) {
		if (is_found[i])
			vector_push(places, i);
	}
}
