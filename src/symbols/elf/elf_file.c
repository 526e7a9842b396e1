#include "symbols/elf/elf_file.h"

#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define CHECKSUM_SPAN MIB
#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif
/* zlib's highest ratio. zstd can do far more, but only a decompression bomb needs to. */
#define COMPRESSION_RATIO_LIMIT 1032
#define GNU_COMPRESSION_MAGIC "ZLIB"

static void prepare_libelf(void)
{
	elf_version(EV_CURRENT);
}

static uint64_t padded(uint64_t size)
{
	return (size + 3) & ~(uint64_t)3;
}

char *elf_notes_build_id(struct span notes)
{
	struct cursor cursor = cursor_at(notes, 0);

	while (cursor.left) {
		uint32_t name_size = cursor_u32(&cursor);
		uint32_t size = cursor_u32(&cursor);
		uint32_t type = cursor_u32(&cursor);
		const uint8_t *name = cursor_bytes(&cursor, padded(name_size));
		const uint8_t *contents =
			cursor_bytes(&cursor, MIN(padded(size), MAX(size, cursor.left)));
		struct buffer hex = { 0 };

		if (cursor.failed || type != NT_GNU_BUILD_ID || name_size != sizeof("GNU") ||
		    memcmp(name, "GNU", name_size) != 0)
			continue;
		text_append_hex(&hex, (struct span){ contents, size });
		return buffer_text(&hex);
	}
	return NULL;
}

static struct span image_part(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	struct cursor rest = cursor_at(file->image, offset);

	return (struct span){ rest.next, MIN(rest.left, size) };
}

static char *find_build_id(const struct elf_file *file)
{
	char *id = NULL;

	vector_each(section, &file->sections) {
		if (!id && section->header.sh_type == SHT_NOTE)
			id = elf_notes_build_id(image_part(file, section->header.sh_offset,
							   section->header.sh_size));
	}
	vector_each(segment, &file->segments) {
		if (!id && segment->p_type == PT_NOTE)
			id = elf_notes_build_id(
				image_part(file, segment->p_offset, segment->p_filesz));
	}
	return id ? id : string_copy("");
}

static void list_parts(struct elf_file *file)
{
	size_t count = 0;
	size_t names = 0;
	GElf_Phdr segment;

	(void)elf_getphdrnum(file->elf, &count);
	for (size_t i = 0; i < count && gelf_getphdr(file->elf, (int)i, &segment); i++)
		vector_push(&file->segments, segment);
	(void)elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *handle = elf_nextscn(file->elf, NULL); handle;
	     handle = elf_nextscn(file->elf, handle)) {
		struct elf_section section = { .handle = handle,
					       .is_64_bit =
						       gelf_getclass(file->elf) == ELFCLASS64 };

		if (!gelf_getshdr(handle, &section.header))
			continue;
		section.name = elf_strptr(file->elf, names, section.header.sh_name);
		if (section.name)
			vector_push(&file->sections, section);
	}
}

static struct elf_file *adopt(void *image, size_t size, bool owns_heap_image, const char *path)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct elf_file *file = NEW(struct elf_file);

	pthread_once(&once, prepare_libelf);
	file->image = (struct span){ image, size };
	file->owns_heap_image = owns_heap_image;
	file->elf = elf_memory(image, size);
	if (file->elf && gelf_getehdr(file->elf, &file->header))
		file->abi =
			abi_for_elf(file->header.e_machine, gelf_getclass(file->elf) == ELFCLASS64);
	if (!file->abi) {
		elf_file_destroy(file);
		return NULL;
	}
	list_parts(file);
	file->path = string_copy(path);
	file->build_id = find_build_id(file);
	return file;
}

struct elf_file *elf_file_create(int fd)
{
	char magic[SELFMAG];

	/* Even reading through a mapping would take a huge page for a file that is made of those.
	 */
	if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return NULL;
	/* Writable, because libelf updates a section's header when it decompresses the section. */
	struct span image = file_map(fd, true);

	if (!image.data)
		return NULL;
	/* A child that outlived Sonde's use of the file would keep its mount busy. */
	madvise((void *)image.data, image.size, MADV_DONTFORK);
	AUTO_FREE char *path = file_real_path(fd);
	struct elf_file *file = adopt((void *)image.data, image.size, false, path ? path : "");
	struct stat status;

	if (file && !fstat(fd, &status))
		file->modified = nanoseconds_of(status.st_mtim);
	return file;
}

struct elf_file *elf_file_create_in_memory(void *image, size_t size)
{
	return adopt(image, size, true, "");
}

void elf_file_destroy(struct elf_file *file)
{
	if (!file)
		return;
	if (file->holder)
		*file->holder = NULL;
	elf_end(file->elf);
	if (file->owns_heap_image)
		free((void *)file->image.data);
	else
		munmap((void *)file->image.data, file->image.size);
	vector_deinit(&file->segments);
	vector_each(section, &file->sections)
		free((void *)section->unpacked.data);
	vector_deinit(&file->sections);
	free(file->path);
	free(file->build_id);
	free(file);
}

void elf_file_rename(struct elf_file *file, const char *path)
{
	if (!file)
		return;
	free(file->path);
	file->path = string_copy(path);
}

void elf_file_release_pages(const struct elf_file *file)
{
	size_t count = 0;

	if (!file || file->owns_heap_image || elf_getshdrnum(file->elf, &count))
		return;
	/* The section headers stay, as the only part of the mapping that is written to. */
	uint64_t headers_end = file->header.e_shoff + count * sizeof(Elf64_Shdr);

	file_release_pages(image_part(file, 0, file->header.e_shoff));
	file_release_pages(image_part(file, headers_end, file->image.size));
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	vector_each(section, &file->sections) {
		if (section->header.sh_type != SHT_NOBITS && !strcmp(section->name, name))
			return section;
	}
	return NULL;
}

const struct elf_section *elf_file_debug_section(const struct elf_file *file, const char *name)
{
	const struct elf_section *section = elf_file_section(file, name);
	AUTO_FREE char *old_name = string_format(".z%s", name + 1);

	return section ? section : elf_file_section(file, old_name);
}

const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	vector_each(section, &file->sections) {
		if (section->header.sh_type == type)
			return section;
	}
	return NULL;
}

const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address)
{
	vector_each(section, &file->sections) {
		if (section->header.sh_flags & SHF_EXECINSTR &&
		    address - section->header.sh_addr < section->header.sh_size)
			return section;
	}
	return NULL;
}

bool elf_section_is_plt(const struct elf_section *section)
{
	return section->header.sh_type == SHT_PROGBITS &&
	       (text_starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt"));
}

static struct span stored_bytes(const struct elf_section *section)
{
	Elf_Data *data = elf_getdata(section->handle, NULL);

	return data && data->d_buf ? (struct span){ data->d_buf, data->d_size }
				   : (struct span){ 0 };
}

/* libelf decompresses zstd only from 0.189 on, and only if it was built to. */
static struct span unpack_zstd(const struct elf_section *section, uint64_t size)
{
	size_t header_size = section->is_64_bit ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
	struct cursor packed = cursor_at(stored_bytes(section), header_size);

	if (packed.failed || size / COMPRESSION_RATIO_LIMIT > packed.left)
		return (struct span){ 0 };
	/* The file chose the size, so a failure must not end the program. */
	AUTO_FREE uint8_t *bytes = malloc(MAX(size, 1));

	if (!bytes || ZSTD_decompress(bytes, size, packed.next, packed.left) != size)
		return (struct span){ 0 };
	return (struct span){ TAKE(bytes), size };
}

static bool has_gnu_compression(const struct elf_section *section)
{
	struct span bytes = stored_bytes(section);

	return text_starts_with(section->name, ".zdebug_") &&
	       bytes.size >= strlen(GNU_COMPRESSION_MAGIC) &&
	       !memcmp(bytes.data, GNU_COMPRESSION_MAGIC, strlen(GNU_COMPRESSION_MAGIC));
}

struct span elf_section_bytes(const struct elf_section *section)
{
	GElf_Chdr compression;
	GElf_Shdr header; /* libelf unpacks in place, and clears the flag there */

	if (!section || !gelf_getshdr(section->handle, &header))
		return (struct span){ 0 };
	if (section->unpacked.data)
		return section->unpacked;
	if (!(header.sh_flags & SHF_COMPRESSED)) {
		if (has_gnu_compression(section) && elf_compress_gnu(section->handle, 0, 0) < 0)
			return (struct span){ 0 };
	} else if (gelf_getchdr(section->handle, &compression) &&
		   compression.ch_type == ELFCOMPRESS_ZSTD) {
		((struct elf_section *)section)->unpacked =
			unpack_zstd(section, compression.ch_size);
		return section->unpacked;
	} else if (elf_compress(section->handle, 0, 0) < 0) {
		return (struct span){ 0 };
	}
	return stored_bytes(section);
}

struct code_point elf_file_code_at(const struct elf_file *file, uint64_t address)
{
	vector_each(segment, &file->segments) {
		uint64_t offset = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && offset < segment->p_filesz)
			return (struct code_point){ image_part(file, segment->p_offset,
							       segment->p_filesz),
						    offset, address };
	}
	return (struct code_point){ .address = address };
}

struct span elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
	struct code_point point = elf_file_code_at(file, address);
	struct cursor rest = cursor_at(point.code, point.offset);

	return (struct span){ rest.next, rest.left };
}

bool elf_file_code_bias(const struct elf_file *file, uint64_t offset, uint64_t size,
			uint64_t *shift)
{
	bool found = false;

	/* lld lets segments share a page, so the mapping may also touch data. Code wins. */
	vector_each(segment, &file->segments) {
		if (segment->p_type != PT_LOAD || segment->p_offset >= offset + size ||
		    segment->p_offset + segment->p_filesz <= offset)
			continue;
		*shift = segment->p_vaddr - segment->p_offset;
		found = true;
		if (segment->p_flags & PF_X)
			break;
	}
	return found;
}

uint64_t elf_file_code_checksum(const struct elf_file *file)
{
	vector_each(segment, &file->segments) {
		/* The file's header may lie in this segment, and strip rewrites it. */
		uint64_t skip = segment->p_offset ? 0 : sizeof(Elf64_Ehdr);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    segment->p_filesz <= skip)
			continue;
		struct span code = image_part(file, segment->p_offset + skip,
					      MIN(segment->p_filesz - skip, CHECKSUM_SPAN));

		return segment->p_filesz << 32 | crc32_z(0, code.data, code.size);
	}
	return 0;
}

struct load_range elf_file_load_range(const struct elf_file *file)
{
	struct load_range range = { .start = UINT64_MAX };

	vector_each(segment, &file->segments) {
		if (segment->p_type != PT_LOAD)
			continue;
		range.start = MIN(range.start, segment->p_vaddr);
		range.end = MAX(range.end, segment->p_vaddr + segment->p_memsz);
	}
	return range;
}
