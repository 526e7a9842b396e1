#include "trace/rundir_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define LISTING_SIZE 1024

struct initial_rundir initial_rundir;

static struct stat parent_at_start;
static struct stat rundir_at_start;

static struct {
	void *mapping;
	char name[FILE_NAME_SIZE];
} program_file;

/* Exceeding RLIMIT_FSIZE would raise SIGXFSZ. */
static bool may_have_file_of(size_t size)
{
	errno = EFBIG;
	return resource_limit(RLIMIT_FSIZE) >= size;
}

/* Creates the file if it is missing, fully allocated, so that no access to it raises SIGBUS. */
static int open_whole(int rundir, const char *name, size_t size)
{
	int fd = open_at(rundir, name, O_RDWR | O_CREAT | O_NOFOLLOW);
	struct stat status;

	if (fd < 0 || (!fstat(fd, &status) && (size_t)status.st_size >= size) ||
	    (may_have_file_of(size) && !syscall(SYS_fallocate, fd, 0, (off_t)0, size)))
		return fd;
	close_at(&fd);
	return -1;
}

static void *map_file(int fd, size_t size, int protection)
{
	void *memory = fd < 0 ? MAP_FAILED : mmap(NULL, size, protection, MAP_SHARED, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

/* Maps through a read-only descriptor, so that a child which gives up root cannot write to it. */
static const struct control *map_control(int rundir, const char *name, uint32_t owner)
{
	AUTO_CLOSE int fd = open_at(rundir, name, O_RDONLY | O_NOFOLLOW);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || status.st_uid != owner ||
	    (size_t)status.st_size < sizeof(struct control))
		return NULL;
	return map_file(fd, sizeof(struct control), PROT_READ);
}

static const struct control *map_own_control(int rundir)
{
	const struct control *control = map_control(rundir, CONTROL_FILE, geteuid());
	AUTO_CLOSE int made = control ? -1 : open_whole(rundir, CONTROL_FILE, sizeof(*control));

	return made < 0 ? control : map_control(rundir, CONTROL_FILE, geteuid());
}

/* A link that is the file's only name is left over from a rundir that has been deleted. */
static void map_roots_control(void *parent, const char *name, const struct stat *status)
{
	if (!initial_rundir.roots_control && status->st_nlink > 1)
		initial_rundir.roots_control = map_control(*(int *)parent, name, 0);
}

bool initial_rundir_init(void)
{
	char name[FILE_NAME_SIZE];

	rundir_parent_resolve(secure_getenv(RUNDIR_VARIABLE), initial_rundir.parent);
	AUTO_CLOSE int parent = open_at(AT_FDCWD, initial_rundir.parent, O_PATH | O_DIRECTORY);
	AUTO_CLOSE int rundir = parent < 0 ? -1 : rundir_find_or_make(parent, name);

	if (rundir < 0 || fstat(parent, &parent_at_start) || fstat(rundir, &rundir_at_start))
		return false;
	initial_rundir.control = map_own_control(rundir);
	AUTO_CLOSE int counters =
		initial_rundir.control
			? open_whole(rundir, COUNTERS_FILE, sizeof(*initial_rundir.counters))
			: -1;

	initial_rundir.counters =
		map_file(counters, sizeof(*initial_rundir.counters), PROT_READ | PROT_WRITE);
	if (initial_rundir.counters && geteuid() &&
	    !control_rule_table(initial_rundir.control, OWNED_BY_ROOT))
		folder_each_entry(parent, CONTROL_LINK_PREFIX, map_roots_control, &parent);
	return initial_rundir.counters;
}

static bool is_same_file(const struct stat *left, const struct stat *right)
{
	return left->st_dev == right->st_dev && left->st_ino == right->st_ino;
}

/*
 * Whether the process has changed user, and may make a rundir beside its initial one. Not so in a
 * container that has one user's rundir mounted into a /dev/shm of its own.
 */
static bool may_use_sibling_rundir(int parent)
{
	struct stat status;

	return geteuid() != rundir_at_start.st_uid && !fstat(parent, &status) &&
	       is_same_file(&status, &parent_at_start) && status.st_dev == rundir_at_start.st_dev;
}

bool rundir_init(struct rundir *rundir)
{
	struct stat status;

	*rundir = (struct rundir){ open_at(AT_FDCWD, initial_rundir.parent, O_PATH | O_DIRECTORY),
				   .fd = -1 };
	if (rundir->parent < 0)
		return false;
	bool may_have_moved = may_use_sibling_rundir(rundir->parent);

	rundir->fd = may_have_moved ? rundir_find_or_make(rundir->parent, rundir->name)
				    : rundir_find(rundir->parent, geteuid(), rundir->name);
	if (rundir->fd < 0 || fstat(rundir->fd, &status))
		return false;
	rundir->is_initial = is_same_file(&status, &rundir_at_start);
	errno = ENOENT;
	return rundir->is_initial || may_have_moved;
}

void rundir_deinit(struct rundir *rundir)
{
	close_at(&rundir->fd);
	close_at(&rundir->parent);
}

/* The link is named after the inode, so that two programs never make two. */
struct counters *rundir_share_counters(const struct rundir *rundir)
{
	AUTO_CLOSE int fd = open_whole(rundir->fd, COUNTERS_FILE, sizeof(struct counters));
	char link[FILE_NAME_SIZE];
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status) && status.st_nlink == 1 && !fchmod(fd, 0644)) {
		put_number(stpcpy(link, COUNTERS_LINK_PREFIX), status.st_ino, 10);
		(void)!linkat(rundir->fd, COUNTERS_FILE, rundir->parent, link, 0);
	}
	return map_file(fd, sizeof(struct counters), PROT_READ | PROT_WRITE);
}

static int open_subfolder(const struct rundir *rundir, const char *name)
{
	mkdirat(rundir->fd, name, 0700);
	return open_at(rundir->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

bool new_file_init(struct new_file *file, const struct rundir *rundir, const char *subfolder,
		   const char *prefix, size_t size)
{
	char *end = put_number(stpcpy(stpcpy(file->name, "."), prefix), (uint64_t)getpid(), 10);

	put_number(stpcpy(end, "-"), monotonic_time(), 16);
	file->folder = may_have_file_of(size) ? open_subfolder(rundir, subfolder) : -1;
	file->fd = file->folder < 0 ? -1
				    : open_at(file->folder, file->name, O_RDWR | O_CREAT | O_EXCL);
	return file->fd >= 0 && !flock(file->fd, LOCK_SH | LOCK_NB) &&
	       !ftruncate(file->fd, (off_t)size);
}

void new_file_deinit(struct new_file *file)
{
	KEEP_ERRNO;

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

/* Programs that crash or call exec leave their files, so each new program removes a few. */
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
void program_file_publish(const uint8_t *catalog, size_t size)
{
	const struct program_header header = { PROGRAM_MAGIC, getpid() };
	struct new_file file;
	LOCAL_RUNDIR(rundir);

	if (!rundir_init(&rundir))
		return;
	if (program_file.mapping)
		munmap(program_file.mapping, SHARED_PAGE);
	program_file.mapping = NULL;
	if (new_file_init(&file, &rundir, PROGRAM_FOLDER, "", sizeof(header) + size) &&
	    syscall(SYS_write, file.fd, &header, sizeof(header)) == sizeof(header) &&
	    syscall(SYS_write, file.fd, catalog, size) == (long)size && new_file_publish(&file)) {
		program_file.mapping = reserve(file.fd, SHARED_PAGE);
		memcpy(program_file.name, file.name + 1, sizeof(file.name) - 1);
		sweep(file.folder);
	}
	new_file_deinit(&file);
}

void program_file_remove(void)
{
	if (!program_file.mapping)
		return;
	LOCAL_RUNDIR(rundir);
	AUTO_CLOSE int programs =
		rundir_init(&rundir) ? open_subfolder(&rundir, PROGRAM_FOLDER) : -1;

	munmap(program_file.mapping, SHARED_PAGE);
	program_file.mapping = NULL;
	remove_if_unused(programs, program_file.name);
}
