#include "unwind/mapped_file.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/elf/elf_file.h"

#define VDSO_SIZE_LIMIT (64 * KIB)

bool mapped_file_exists(const struct mapped_range *range)
{
	/* PERF_RECORD_MMAP has no inode, nor has a PERF_RECORD_MMAP2 with a build id. */
	return range->inode || !strcmp(range->path, VDSO_PATH) ||
	       (range->path[0] == '/' && range->path[1] != '/');
}

char *mapped_file_path(const struct mapped_range *range)
{
	size_t suffix = text_ends_with(range->path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0;

	return string_format("%.*s", (int)(strlen(range->path) - suffix), range->path);
}

static bool is_own_root(int root)
{
	struct statx own;
	struct statx other;

	return !statx(AT_FDCWD, "/", AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &own) &&
	       !statx(root, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
		      &other) &&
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

uint64_t mapped_file_namespace(struct mapper mapper)
{
	uint64_t inode = procfs_mount_namespace(mapper.tid);

	return inode ? inode : procfs_mount_namespace(mapper.parent_tid);
}

remote_mount mapped_file_mount(struct mapper mapper, const struct mapped_range *range)
{
	remote_mount mount = LOCAL_MOUNT;

	if (*range->path != '/')
		return LOCAL_MOUNT;
	if (!mounts_find_remote(mapper.tid, range->path, &mount))
		(void)mounts_find_remote(mapper.parent_tid, range->path, &mount);
	/* The last place where the file is looked for. */
	if (mount == LOCAL_MOUNT)
		(void)mounts_find_remote(0, range->path, &mount);
	return mount ? mount : mounts_by_device(range->device);
}

static bool has_build_id(int fd, const char *build_id)
{
	struct elf_file *file = elf_file_create(fd);
	bool has = file && !strcmp(file->build_id, build_id);

	elf_file_destroy(file);
	return has;
}

static bool leads_to(const char *link, const struct mapped_range *range)
{
	char text[PATH_MAX + sizeof(DELETED_SUFFIX)] = "";

	if (readlink(link, text, sizeof(text) - 1) < 0)
		return false;
	AUTO_FREE char *path = mapped_file_path(&(struct mapped_range){ .path = text });
	AUTO_FREE char *wanted = mapped_file_path(range);

	/* A task's paths are relative to its own root directory. */
	return text_ends_with(path, wanted);
}

/*
 * btrfs and overlayfs give stat() other numbers than they give a mapping, so Sonde maps the file to
 * see those. They repeat between subvolumes and between layers, so the path must agree too.
 */
static bool maps_alike(int fd, const struct stat *status, const struct mapped_range *range)
{
	AUTO_FREE char *link = string_format("/proc/self/fd/%d", fd);
	struct mapped_range own;
	struct statfs system;

	if (!leads_to(link, range))
		return false;
	if (procfs_describe_mapping(fd, &own) && own.device == range->device &&
	    own.inode == range->inode)
		return true;
	/* Some kernels show the overlay's device in /proc, and tell perf the layer's. */
	return status->st_ino == range->inode && !fstatfs(fd, &system) &&
	       system.f_type == OVERLAYFS_SUPER_MAGIC;
}

static bool has_inode(int fd, const struct mapped_range *range)
{
	struct stat status;

	if (fstat(fd, &status))
		return false;
	/* A device number may change at a reboot, so a recorded mapping has none. */
	if (status.st_ino == range->inode && (!range->device || status.st_dev == range->device))
		return true;
	return maps_alike(fd, &status, range);
}

static bool is_mapped_file(int fd, const struct mapped_range *range)
{
	long generation = 0;

	if (range->build_id && *range->build_id)
		return has_build_id(fd, range->build_id);
	if (range->inode && !has_inode(fd, range))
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

	/* Only root may follow map_files. The exe link serves a user's own deleted program. */
	AUTO_FREE char *by_range = procfs_mapping_path(mapper.tid, range);
	AUTO_FREE char *program = procfs_path(mapper.tid, "exe");
	/* Any other file there may be on a mount that hangs. */
	int fd = leads_to(by_range, range) ? open_checked(OWN_ROOT, by_range, range) : -1;

	if (fd < 0 && leads_to(program, range))
		fd = open_checked(OWN_ROOT, program, range);
	return fd >= 0 ? fd : open_by_path(mapper, range);
}

int mapped_file_opener(int root, const void *context)
{
	const struct mapped_file *file = context;

	(void)root;
	return mapped_file_open(file->mapper, &file->range);
}
