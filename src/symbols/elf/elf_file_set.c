#include "symbols/elf/elf_file_set.h"

#include <sys/mman.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/hash.h"
#include "symbols/files/remote_file.h"

/* Split DWARF may come in thousands of files, which are not worth a descriptor each. */
#define MOST_WATCHED_FILES 4

struct elf_file_member {
	struct elf_file *file; /* NULL once it is destroyed */
	char *path;
	int fd; /* if it is watched */
	uint64_t modified;
	struct buffer section_headers; /* while it is detached */
};

static uint64_t modification_time(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : nanoseconds_of(status.st_mtim);
}

static void watch(const struct elf_file_set *set, struct elf_file_member *member, int fd)
{
	for (size_t i = 0; i < MIN(set->members.count, MOST_WATCHED_FILES); i++) {
		if (set->members.items[i] == member) {
			member->fd = file_duplicate(fd);
			member->modified = modification_time(fd);
		}
	}
}

static void destroy_member(struct elf_file_member *member)
{
	file_close(&member->fd);
	buffer_deinit(&member->section_headers);
	free(member->path);
	free(member);
}

void elf_file_set_deinit(struct elf_file_set *set)
{
	vector_each(member, &set->members)
		destroy_member(*member);
	vector_deinit(&set->members);
}

void elf_file_set_add(struct elf_file_set *set, struct elf_file *file, int fd, const char *path)
{
	struct elf_file_member *member = NEW(struct elf_file_member);

	*member = (struct elf_file_member){ file, path ? string_copy(path) : NULL, .fd = -1 };
	file->holder = &member->file;
	vector_push(&set->members, member);
	watch(set, member, fd);
}

bool elf_file_set_is_modified(const struct elf_file_set *set)
{
	for (size_t i = 0; i < MIN(set->members.count, MOST_WATCHED_FILES); i++) {
		const struct elf_file_member *member = set->members.items[i];

		if (member->file && member->fd >= 0 &&
		    modification_time(member->fd) != member->modified)
			return true;
	}
	return false;
}

uint64_t elf_file_fingerprint(const struct elf_file *file)
{
	uint64_t hash =
		hash_mix(hash_bytes(file->build_id, strlen(file->build_id)), file->image.size);

	vector_each(section, &file->sections)
		hash = hash_mix(hash, hash_bytes(&section->header, sizeof(section->header)));
	return hash;
}

/* The only part of the mapping that is written to. */
static struct span section_headers(const struct elf_file *file)
{
	struct cursor rest = cursor_at(file->image, file->header.e_shoff);
	size_t count = 0;

	(void)elf_getshdrnum(file->elf, &count);
	return (struct span){ rest.next, MIN(rest.left, count * sizeof(Elf64_Shdr)) };
}

/* With -1, zeroes take the file's place. */
static bool map_over(const struct elf_file *file, int fd)
{
	return mmap((void *)file->image.data, file->image.size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0), fd,
		    0) != MAP_FAILED &&
	       !madvise((void *)file->image.data, file->image.size, MADV_DONTFORK);
}

void elf_file_set_detach(struct elf_file_set *set)
{
	vector_each(entry, &set->members) {
		struct elf_file_member *member = *entry;

		file_close(&member->fd);
		if (!member->file)
			continue;
		struct span headers = section_headers(member->file);

		member->section_headers.size = 0;
		if (headers.size)
			buffer_append(&member->section_headers, headers.data, headers.size);
		(void)map_over(member->file, -1);
	}
}

static bool attach_member(const struct elf_file_set *set, struct elf_file_member *member, int fd)
{
	struct elf_file *found = elf_file_create(fd);
	bool is_same = found && elf_file_fingerprint(found) == elf_file_fingerprint(member->file);

	elf_file_destroy(found);
	if (!is_same || !map_over(member->file, fd))
		return false;
	if (member->section_headers.size)
		memcpy((void *)(member->file->image.data + member->file->header.e_shoff),
		       member->section_headers.data, member->section_headers.size);
	watch(set, member, fd);
	return true;
}

static bool attach_from(const struct elf_file_set *set, struct elf_file_member *member, int root,
			remote_mount mount)
{
	AUTO_CLOSE int fd = remote_file_open(root, mount, member->path, REMOTE_HAS_ALL);

	return attach_member(set, member, fd);
}

bool elf_file_set_attach(struct elf_file_set *set, int binary, int root, remote_mount mount)
{
	vector_each(entry, &set->members) {
		struct elf_file_member *member = *entry;

		if (!member->file)
			continue;
		if (member->path ? !attach_from(set, member, root, mount) &&
					   !attach_from(set, member, OWN_ROOT, LOCAL_MOUNT)
				 : !attach_member(set, member, binary))
			return false;
	}
	return true;
}
