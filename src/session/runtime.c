#include "session/runtime.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"

static const char *parent(void)
{
	const char *chosen = getenv(RUNTIME_VARIABLE);

	return chosen && *chosen ? chosen : RUNTIME_PARENT;
}

static char *path_of(uint32_t user)
{
	return string_format("%s/" RUNTIME_PREFIX "%u", parent(), user);
}

int runtime_open_of(uint32_t user)
{
	AUTO_FREE char *path = path_of(user);
	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	return folder >= 0 && !fstat(folder, &status) && status.st_uid == user &&
			       !(status.st_mode & 077)
		       ? file_take(&folder)
		       : -1;
}

struct error *runtime_open(int *folder)
{
	AUTO_FREE char *path = path_of(geteuid());

	if (mkdir(path, 0700) && errno != EEXIST)
		return error_advise(error_system(errno, "cannot make the runtime folder %s", path),
				    "set " RUNTIME_VARIABLE
				    " to a folder in memory, for Sonde and for the programs");
	*folder = runtime_open_of(geteuid());
	return *folder >= 0 ? NULL
			    : error_create("%s is no folder that only this user can enter; remove "
					   "it, or set " RUNTIME_VARIABLE,
					   path);
}

void runtime_list_users(id_vector *users)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) text_vector names = { 0 };
	AUTO_CLOSE int folder = geteuid() ? -1 : open(parent(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	uint64_t user;

	vector_push(users, geteuid());
	runtime_list(folder, &arena, &names);
	vector_each(name, &names) {
		if (text_starts_with(*name, RUNTIME_PREFIX) &&
		    (*name)[strlen(RUNTIME_PREFIX)] != '0' &&
		    parse_unsigned(*name + strlen(RUNTIME_PREFIX), &user) && user < UINT32_MAX)
			vector_push(users, (uint32_t)user);
	}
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

int runtime_open_folder(int above, const char *name)
{
	return open_owned(above, name, O_RDONLY | O_DIRECTORY, S_IFDIR);
}

int runtime_open_file(int folder, const char *name, int access)
{
	return open_owned(folder, name, access, S_IFREG);
}

void runtime_list(int folder, struct arena *arena, text_vector *names)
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

bool runtime_is_abandoned(int fd)
{
	return !flock(fd, LOCK_EX | LOCK_NB) && !flock(fd, LOCK_UN);
}

struct error *runtime_save(int folder, const char *name, const void *data, size_t size)
{
	AUTO_FREE char *draft = string_format(".%s", name);
	AUTO_CLOSE int fd =
		openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd >= 0 && file_write_all(fd, data, size) == size &&
	    !renameat(folder, draft, folder, name))
		return NULL;
	return error_advise(
		error_system(errno, "cannot write to the runtime folder in %s", parent()),
		"free some space there");
}
