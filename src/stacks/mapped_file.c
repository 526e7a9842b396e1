#include "stacks/mapped_file.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define DELETED_SUFFIX " (deleted)"
#define VDSO_SIZE_LIMIT (64 * KIB)

char *mapped_file_path(const struct mapped_range *range)
{
	size_t suffix = text_ends_with(range->path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0;

	return string_format("%.*s", (int)(strlen(range->path) - suffix), range->path);
}

static bool is_own_root(int root)
{
	struct statx own;
	struct statx other;

	return !statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &own) &&
	       !statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &other) &&
	       own.stx_mask & STATX_MNT_ID && own.stx_mnt_id == other.stx_mnt_id &&
	       own.stx_ino == other.stx_ino;
}

int mapped_file_root(struct mapper mapper)
{
	AUTO_CLOSE int root = procfs_open_root(mapper.tid);

	if (root < 0)
		root = procfs_open_root(mapper.parent_tid);
	return root < 0 || is_own_root(root) ? OWN_ROOT : file_take(&root);
}

/* Devices are not compared: overlayfs and btrfs report one to perf and another to stat. */
static bool is_mapped_file(int fd, const struct mapped_range *range)
{
	struct stat status;
	long generation = 0;

	if (fstat(fd, &status) || (range->inode && status.st_ino != range->inode))
		return false;
	return !range->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) ||
	       (uint32_t)generation == (uint32_t)range->generation;
}

static int open_checked(int root, const char *path, const struct mapped_range *range)
{
	AUTO_CLOSE int fd = file_open_regular(root, path, FOLLOW_LINKS);

	if (fd < 0 || is_mapped_file(fd, range))
		return file_take(&fd);
	errno = ESTALE;
	return -1;
}

static int open_by_path(struct mapper mapper, const struct mapped_range *range)
{
	AUTO_CLOSE int root = mapped_file_root(mapper);
	int fd = open_checked(root, range->path, range);

	return fd >= 0 || root == OWN_ROOT ? fd : open_checked(OWN_ROOT, range->path, range);
}

/* Every 64-bit process has the same vDSO as Sonde. That of a 32-bit one is read from its memory. */
static int open_vdso(struct mapper mapper, const struct mapped_range *range)
{
	if (range->start > UINT32_MAX) {
		const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

		return own ? file_from_memory((struct span){
				     (const uint8_t *)own,
				     own->e_shoff + (size_t)own->e_shnum * own->e_shentsize })
			   : -1;
	}
	AUTO_FREE char *path = procfs_path(mapper.tid, "mem");
	AUTO_FREE uint8_t *image = NEW_ARRAY(uint8_t, VDSO_SIZE_LIMIT);
	AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = memory < 0 ? -1
				  : pread(memory, image, MIN(range->size, VDSO_SIZE_LIMIT),
					  (off_t)range->start);

	return size > 0 ? file_from_memory((struct span){ image, (size_t)size }) : -1;
}

int mapped_file_open(struct mapper mapper, const struct mapped_range *range)
{
	if (!strcmp(range->path, VDSO_PATH))
		return open_vdso(mapper, range);

	/* Only root may follow the first link. The second serves a user's own deleted program. */
	AUTO_FREE char *link = string_format("map_files/%" PRIx64 "-%" PRIx64, range->start,
					     range->start + range->size);
	AUTO_FREE char *by_range = procfs_path(mapper.tid, link);
	AUTO_FREE char *program = procfs_path(mapper.tid, "exe");
	int fd = open_checked(OWN_ROOT, by_range, range);

	if (fd < 0)
		fd = open_checked(OWN_ROOT, program, range);
	return fd >= 0 ? fd : open_by_path(mapper, range);
}
