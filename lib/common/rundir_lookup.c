#include "common/rundir_lookup.h"

#include <dirent.h>
#include <errno.h>

#include "common/numbers.h"

#define LISTING_SIZE 512

void rundir_parent_resolve(const char *chosen, char parent[LONGEST_PARENT])
{
	chosen = chosen && *chosen ? chosen : RUNDIR_PARENT;
	*parent = '\0';
	bool is_whole = *chosen == '/' || syscall(SYS_getcwd, parent, LONGEST_PARENT) > 0;
	char *end = parent + strlen(parent);

	if (!is_whole || (size_t)(end - parent) + 1 + strlen(chosen) >= LONGEST_PARENT) {
		*parent = '\0';
		return;
	}
	end = stpcpy(end == parent ? end : stpcpy(end, "/"), chosen);
	while (end > parent + 1 && end[-1] == '/')
		*--end = '\0';
}

void folder_each_entry(int folder, const char *prefix, entry_visitor visit, void *context)
{
	_Alignas(struct dirent64) char listing[LISTING_SIZE];
	int fd = open_at(folder, ".", O_RDONLY | O_DIRECTORY);
	struct stat status;

	if (fd < 0)
		return;
	for (long size; (size = syscall(SYS_getdents64, fd, listing, sizeof(listing))) > 0;) {
		for (long at = 0; at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(listing + at);
			const char *name = entry->d_name;

			if (!strncmp(name, prefix, strlen(prefix)) &&
			    strlen(name) < FILE_NAME_SIZE &&
			    !fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW))
				visit(context, name, &status);
			at += entry->d_reclen;
		}
	}
	syscall(SYS_close, fd);
}

bool is_rundir(const char *name, const struct stat *status)
{
	const char *numbers = name + strlen(RUNDIR_PREFIX);

	return S_ISDIR(status->st_mode) && !(status->st_mode & 077) && *numbers &&
	       !numbers[strspn(numbers, "0123456789.")];
}

static int open_if_owned(int parent, const char *name, uint32_t user)
{
	int folder = open_at(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	struct stat status;

	if (folder < 0 ||
	    (!fstat(folder, &status) && status.st_uid == user && is_rundir(name, &status)))
		return folder;
	syscall(SYS_close, folder);
	errno = EACCES;
	return -1;
}

struct search {
	int parent;
	uint32_t user;
	int folder;
	uint64_t inode;
	char *name;
};

/* Two rundirs may have been made at once. On tmpfs, the lower inode is the older. */
static void consider(void *context, const char *name, const struct stat *status)
{
	struct search *search = context;
	int folder = status->st_uid == search->user && status->st_ino < search->inode
			     ? open_if_owned(search->parent, name, search->user)
			     : -1;

	if (folder < 0)
		return;
	if (search->folder >= 0)
		syscall(SYS_close, search->folder);
	search->folder = folder;
	search->inode = status->st_ino;
	stpcpy(search->name, name);
}

static void put_name(char name[FILE_NAME_SIZE], uint32_t user, uint32_t rank)
{
	char *end = put_number(stpcpy(name, RUNDIR_PREFIX), user, 10);

	if (rank)
		put_number(stpcpy(end, "."), rank, 10);
}

int rundir_find(int parent, uint32_t user, char name[FILE_NAME_SIZE])
{
	put_name(name, user, 0);
	struct search search = { parent, user, open_if_owned(parent, name, user), UINT64_MAX,
				 name };
	int failure = errno;

	if (search.folder < 0)
		folder_each_entry(parent, RUNDIR_PREFIX, consider, &search);
	errno = failure;
	return search.folder;
}

int rundir_find_or_make(int parent, char name[FILE_NAME_SIZE])
{
	uint32_t user = geteuid();
	int folder = rundir_find(parent, user, name);

	for (uint32_t rank = 0; folder < 0; rank++) {
		if (errno == EMFILE || errno == ENFILE)
			return -1;
		put_name(name, user, rank);
		bool is_new = !mkdirat(parent, name, 0700);

		if (!is_new && errno != EEXIST)
			return -1;
		folder = open_if_owned(parent, name, user);
		/* Some file systems keep no owner or mode, and no other name would do better. */
		if (folder < 0 && is_new)
			return -1;
	}
	char oldest_name[FILE_NAME_SIZE];
	int oldest = strchr(name, '.') ? rundir_find(parent, user, oldest_name) : -1;

	if (oldest < 0)
		return folder;
	syscall(SYS_close, folder);
	stpcpy(name, oldest_name);
	return oldest;
}
