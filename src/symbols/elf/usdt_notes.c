#include "symbols/elf/usdt_notes.h"

#include <string.h>

#define STAPSDT_NOTE 3

/* A note has three addresses: the probe's, that of .stapsdt.base when it was linked, and the
 * semaphore's. */
void usdt_notes_read(const struct elf_file *file, usdt_notes *probes)
{
	const struct elf_section *notes = elf_file_section(file, ".note.stapsdt");
	const struct elf_section *base = elf_file_section(file, ".stapsdt.base");
	Elf_Data *data = notes && notes->header.sh_type == SHT_NOTE
				 ? elf_getdata(notes->handle, NULL)
				 : NULL;
	size_t name_offset;
	size_t offset;
	GElf_Nhdr header;

	for (size_t next = 0;
	     data && (next = gelf_getnote(data, next, &header, &name_offset, &offset));) {
		struct cursor note =
			cursor_over((const char *)data->d_buf + offset, header.n_descsz);
		struct usdt_note probe = { .address = cursor_u64(&note) };
		uint64_t linked_base = cursor_u64(&note);
		uint64_t shift = base && linked_base ? base->header.sh_addr - linked_base : 0;

		probe.semaphore = cursor_u64(&note);
		probe.provider = cursor_string(&note);
		probe.name = cursor_string(&note);
		probe.arguments = cursor_string(&note);
		probe.address += shift;
		probe.semaphore += probe.semaphore ? shift : 0;
		if (header.n_type == STAPSDT_NOTE && !note.failed)
			vector_push(probes, probe);
	}
}
