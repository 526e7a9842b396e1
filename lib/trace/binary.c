#include "trace/binary.h"

#include <elf.h>
#include <string.h>

#include "trace/system.h"

static bool read_at(int fd, void *data, size_t size, uint64_t offset)
{
	return syscall(SYS_pread64, fd, data, size, offset) == (long)size;
}

static uint64_t padded(uint64_t size)
{
	return (size + 3) / 4 * 4;
}

static void find_build_id(int fd, const Elf64_Phdr *segment, struct binary *binary)
{
	struct {
		Elf64_Nhdr header;
		char name[sizeof(ELF_NOTE_GNU)];
	} note;

	for (uint64_t at = segment->p_offset;
	     at < segment->p_offset + segment->p_filesz && read_at(fd, &note, sizeof(note), at);
	     at +=
	     sizeof(note.header) + padded(note.header.n_namesz) + padded(note.header.n_descsz)) {
		if (note.header.n_type == NT_GNU_BUILD_ID &&
		    !memcmp(note.name, ELF_NOTE_GNU, sizeof(note.name)) &&
		    note.header.n_descsz <= sizeof(binary->build_id) &&
		    read_at(fd, binary->build_id, note.header.n_descsz, at + sizeof(note)))
			binary->build_id_size = note.header.n_descsz;
	}
}

bool binary_read(const char *path, struct binary *binary)
{
	AUTO_CLOSE int fd = open_at(AT_FDCWD, path, O_RDONLY);
	uint64_t start = UINT64_MAX;
	Elf64_Phdr segment;
	Elf64_Ehdr header;

	*binary = (struct binary){ 0 };
	if (fd < 0 || !read_at(fd, &header, sizeof(header), 0) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	binary->is_relocatable = header.e_type == ET_DYN;
	for (unsigned i = 0; i < header.e_phnum && read_at(fd, &segment, sizeof(segment),
							   header.e_phoff + i * sizeof(segment));
	     i++) {
		if (segment.p_type == PT_NOTE)
			find_build_id(fd, &segment, binary);
		if (segment.p_type != PT_LOAD)
			continue;
		start = segment.p_vaddr < start ? segment.p_vaddr : start;
		binary->memory_size = segment.p_vaddr + segment.p_memsz - start;
	}
	if (!binary->build_id_size)
		binary->fingerprint = fingerprint_take(fd);
	return true;
}
