#include "trace/rundir.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

const char *rundir_parent(void)
{
	static char parent[LONGEST_PARENT];

	if (!*parent)
		rundir_parent_resolve(getenv(RUNDIR_VARIABLE), parent);
	return parent;
}

int rundir_open_parent(void)
{
	return open(rundir_parent(), O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int rundir_open_of(uint32_t user)
{
	AUTO_CLOSE int parent = rundir_open_parent();
	char name[FILE_NAME_SIZE];

	return rundir_find(parent, user, name);
}

struct error *rundir_open(int *folder)
{
	AUTO_CLOSE int parent = rundir_open_parent();
	char name[FILE_NAME_SIZE];

	*folder = parent < 0 ? -1 : rundir_find_or_make(parent, name);
	if (*folder >= 0)
		return NULL;
	return error_advise(error_system(*rundir_parent() ? errno : ENAMETOOLONG,
					 "cannot make a runtime folder in %s",
					 *rundir_parent() ? rundir_parent() : RUNDIR_VARIABLE),
			    "set " RUNDIR_VARIABLE
			    " to a folder in memory, for Sonde and for the programs");
}

static void add_owner(void *context, const char *name, const struct stat *status)
{
	id_vector *users = context;

	vector_each(user, users) {
		if (*user == status->st_uid)
			return;
	}
	if (is_rundir(name, status))
		vector_push(users, status->st_uid);
}

void rundir_list_users(id_vector *users)
{
	AUTO_CLOSE int parent = geteuid() ? -1 : rundir_open_parent();

	vector_push(users, geteuid());
	folder_each_entry(parent, RUNDIR_PREFIX, add_owner, users);
}

static int open_owned(int folder, const char *name, int flags, mode_t type)
{
	struct stat owner;
	struct stat status;

	if (fstat(folder, &owner) || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) ||
	    (status.st_mode & S_IFMT) != type)
		return -1;
	AUTO_CLOSE int fd =
		openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	return fd >= 0 && !fstat(fd, &status) && (status.st_mode & S_IFMT) == type &&
			       status.st_uid == owner.st_uid
		       ? file_take(&fd)
		       : -1;
}

int rundir_open_folder(int above, const char *name)
{
	return open_owned(above, name, O_RDONLY | O_DIRECTORY, S_IFDIR);
}

int rundir_open_file(int folder, const char *name, int access)
{
	return open_owned(folder, name, access, S_IFREG);
}

void rundir_list(int folder, struct arena *arena, text_vector *names)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = folder < 0 ? 0 : scandirat(folder, ".", &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (!TEXT_IS_ANY(name, ".", ".."))
			vector_push(names, arena_copy_text(arena, name, strlen(name)));
		free(entries[i]);
	}
}

bool rundir_is_abandoned(int fd)
{
	return !flock(fd, LOCK_EX | LOCK_NB) && !flock(fd, LOCK_UN);
}

static bool write_in_place(int folder, const char *name, const void *data, size_t size)
{
	AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	return fd >= 0 && file_write_all(fd, data, size) == size && !ftruncate(fd, (off_t)size);
}

/*
 * The temporary file stays, so the next save needs no space: a full tmpfs must not prevent a stop.
 */
struct error *rundir_save(int folder, const char *name, const void *data, size_t size)
{
	AUTO_FREE char *draft = string_format(".%s", name);

	if (write_in_place(folder, draft, data, size) &&
	    (!renameat2(folder, draft, folder, name, RENAME_EXCHANGE) ||
	     !renameat(folder, draft, folder, name))) {
		write_in_place(folder, draft, data, size);
		return NULL;
	}
	return error_advise(
		error_system(errno, "cannot write to the runtime folder in %s", rundir_parent()),
		"free some space there");
}
