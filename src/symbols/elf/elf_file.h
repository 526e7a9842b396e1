/* An ELF file, mapped for reading. One thread may use it at a time. */
#pragma once

#include <gelf.h>

#include "arch/code.h"
#include "arch/registers.h"
#include "base/vector.h"

struct elf_section {
	Elf_Scn *handle;
	const char *name;
	GElf_Shdr header;
	/* The rest is private. */
	bool is_64_bit;
	struct span unpacked; /* on the heap, once zstd's contents have been asked for */
};

struct elf_file {
	Elf *elf;
	struct span image;
	bool owns_heap_image;
	const struct abi *abi;
	GElf_Ehdr header;
	VECTOR(GElf_Phdr) segments;
	VECTOR(struct elf_section) sections;
	char *path; /* as the kernel names the open file, with no links; "" if it is in memory */
	uint64_t modified;	  /* in nanoseconds since 1970; 0 if it is in memory */
	char *build_id;		  /* in hex; "" if it has none */
	struct elf_file **holder; /* if not NULL, it is cleared when the file is destroyed */
};

/* Borrows `fd` for the call alone. NULL if it is no ELF file for this machine. */
struct elf_file *elf_file_create(int fd);
/* Takes over `image`, which came from malloc(). */
struct elf_file *elf_file_create_in_memory(void *image, size_t size);
void elf_file_destroy(struct elf_file *file);
/* For a copy, which has no path of its own. It takes NULL. */
void elf_file_rename(struct elf_file *file, const char *path);

/*
 * Takes the pages that were read out of resident memory. Pointers into the file stay valid, also
 * for other threads. It takes NULL.
 *
 * The kernel maps 64 KiB or more around each byte that is read, so a few hundred lookups bring in
 * all of a large binary's tables. Mapping the pages again costs some microseconds for each lookup.
 */
void elf_file_release_pages(const struct elf_file *file);
/* For a recorder, which looks each address up only once. */
#define LOOKUPS_BETWEEN_RELEASES 32

/* The section of that name, if it has contents in this file. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
/* The same for a name that starts with ".debug_", which old tools change to ".zdebug_". */
const struct elf_section *elf_file_debug_section(const struct elf_file *file, const char *name);
const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
/* The executable section that holds a link-time address. */
const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address);
bool elf_section_is_plt(const struct elf_section *section);
/* Its contents, decompressed; empty for NULL, and at damage. */
struct span elf_section_bytes(const struct elf_section *section);

/* The bytes from a link-time address to the end of its segment. */
struct span elf_file_bytes_at(const struct elf_file *file, uint64_t address);
struct code_point elf_file_code_at(const struct elf_file *file, uint64_t address);
/* The bias from a file offset to a link-time address, for code mapped from `offset` on. */
bool elf_file_code_bias(const struct elf_file *file, uint64_t offset, uint64_t size,
			uint64_t *shift);
/* Tells apart files that have no build id. Stripping does not change it. */
uint64_t elf_file_code_checksum(const struct elf_file *file);

/* The build id among ELF notes, in hex, or NULL. The caller frees it. */
char *elf_notes_build_id(struct span notes);

struct load_range {
	uint64_t start;
	uint64_t end;
};

/* The link-time addresses that its PT_LOAD segments span. */
struct load_range elf_file_load_range(const struct elf_file *file);
