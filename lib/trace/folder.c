#include "trace/folder.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define LONGEST_PARENT 400
#define LISTING_SIZE 1024

static char parent[LONGEST_PARENT];

static struct {
	void *mapping;
	char name[FILE_NAME_SIZE];
} announcement;

void folder_locate(void)
{
	const char *chosen = secure_getenv(RUNTIME_VARIABLE);

	chosen = chosen && *chosen ? chosen : RUNTIME_PARENT;
	if (strlen(chosen) < sizeof(parent))
		memcpy(parent, chosen, strlen(chosen) + 1);
}

/* Only one that is this user's alone. */
static int open_private(int above, const char *name)
{
	struct stat status;

	mkdirat(above, name, 0700);
	int folder = open_at(above, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);

	if (folder < 0 ||
	    (!fstat(folder, &status) && status.st_uid == geteuid() && !(status.st_mode & 077)))
		return folder;
	close_at(&folder);
	return -1;
}

static int open_own(void)
{
	char path[LONGEST_PARENT + FILE_NAME_SIZE];

	put_number(stpcpy(stpcpy(path, parent), "/" RUNTIME_PREFIX), geteuid(), 10);
	return *parent ? open_private(AT_FDCWD, path) : -1;
}

static int open_below(const char *name)
{
	AUTO_CLOSE int own = open_own();

	return own < 0 ? -1 : open_private(own, name);
}

/* Passing that limit would raise a signal. */
static bool may_have_file_of(size_t size)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur >= size;
}

const struct control *folder_map_control(void)
{
	AUTO_CLOSE int own = open_own();
	AUTO_CLOSE int fd =
		own < 0 ? -1 : open_at(own, CONTROL_FILE, O_RDWR | O_CREAT | O_NOFOLLOW);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) ||
	    ((size_t)status.st_size < sizeof(struct control) &&
	     (!may_have_file_of(sizeof(struct control)) ||
	      syscall(SYS_fallocate, fd, 0, (off_t)0, sizeof(struct control)))))
		return NULL;
	void *control = mmap(NULL, sizeof(struct control), PROT_READ, MAP_SHARED, fd, 0);

	return control == MAP_FAILED ? NULL : control;
}

bool new_file_init(struct new_file *file, const char *folder, const char *prefix, size_t size)
{
	char *end = put_number(stpcpy(stpcpy(file->name, "."), prefix), (uint64_t)getpid(), 10);

	put_number(stpcpy(end, "-"), monotonic_time(), 16);
	file->folder = may_have_file_of(size) ? open_below(folder) : -1;
	file->fd = file->folder < 0 ? -1
				    : open_at(file->folder, file->name, O_RDWR | O_CREAT | O_EXCL);
	return file->fd >= 0 && !flock(file->fd, LOCK_SH | LOCK_NB) &&
	       !ftruncate(file->fd, (off_t)size);
}

void new_file_deinit(struct new_file *file)
{
	if (file->fd >= 0)
		unlinkat(file->folder, file->name, 0);
	close_at(&file->fd);
	close_at(&file->folder);
}

bool new_file_publish(struct new_file *file)
{
	return !renameat(file->folder, file->name, file->folder, file->name + 1);
}

static void remove_if_unused(int folder, const char *name)
{
	AUTO_CLOSE int fd = open_at(folder, name, O_RDONLY | O_NOFOLLOW);

	if (fd >= 0 && !flock(fd, LOCK_EX | LOCK_NB))
		unlinkat(folder, name, 0);
}

/* Programs that crash or call exec leave their files, so each new one clears away a few. */
static void sweep(int folder)
{
	_Alignas(struct dirent64) char listing[LISTING_SIZE];
	long size = syscall(SYS_getdents64, folder, listing, sizeof(listing));

	for (long at = 0; at < size;) {
		const struct dirent64 *entry = (const struct dirent64 *)(listing + at);

		if (entry->d_name[0] != '.')
			remove_if_unused(folder, entry->d_name);
		at += entry->d_reclen;
	}
}

/* A child of fork inherits the mapping, and so stays listed when its parent has gone. */
void folder_announce(const uint8_t *catalog, size_t size)
{
	const struct program_header header = { PROGRAM_MAGIC, getpid() };
	struct new_file file;

	if (announcement.mapping)
		munmap(announcement.mapping, SHARED_PAGE);
	announcement.mapping = NULL;
	if (new_file_init(&file, PROGRAM_FOLDER, "", sizeof(header) + size) &&
	    syscall(SYS_write, file.fd, &header, sizeof(header)) == sizeof(header) &&
	    syscall(SYS_write, file.fd, catalog, size) == (long)size && new_file_publish(&file)) {
		announcement.mapping = reserve(file.fd, SHARED_PAGE);
		memcpy(announcement.name, file.name + 1, sizeof(file.name) - 1);
		sweep(file.folder);
	}
	new_file_deinit(&file);
}

void folder_withdraw(void)
{
	if (!announcement.mapping)
		return;
	AUTO_CLOSE int folder = open_below(PROGRAM_FOLDER);

	munmap(announcement.mapping, SHARED_PAGE);
	announcement.mapping = NULL;
	remove_if_unused(folder, announcement.name);
}
