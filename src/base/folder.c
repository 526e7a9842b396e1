#include "base/folder.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/output.h"
#include "base/trust.h"

/* The new directory is opened through no link, in case it has been swapped meanwhile. */
int folder_make_new(int above, const char *name)
{
	if (mkdirat(above, name, 0700))
		return -1;
	int folder = openat(above, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	output_give_to_sudo_user(folder);
	return folder;
}

int folder_create_file(int folder, const char *name)
{
	int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, OUTPUT_PRIVATE);

	output_give_to_sudo_user(fd);
	return fd;
}

static int enter(int above, const char *name)
{
	int folder = trust_open_folder(above, name);

	if (folder < 0 && errno == ENOENT)
		folder = folder_make_new(above, name);
	return folder < 0 && errno == EEXIST ? trust_open_folder(above, name) : folder;
}

int folder_make(const char *path)
{
	AUTO_FREE char *copy = string_copy(path);
	int folder = open(*path == '/' ? "/" : *path ? "." : "", O_PATH | O_CLOEXEC);

	for (char *rest = copy, *name; folder >= 0 && (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		AUTO_CLOSE int above = folder;

		folder = enter(above, name);
	}
	return folder;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	(void)remove(path);
	return 0;
}

void folder_remove(const char *path)
{
	const int most_open_folders = 8;

	nftw(path, remove_entry, most_open_folders, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
