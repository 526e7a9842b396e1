#include "kernel/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/memory.h"
#include "base/text.h"

/* perf events follow the version 1 hierarchy that has their controller, or else version 2. */
static char *find_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *found = NULL;

	if (!mounts)
		return NULL;
	for (struct mntent *mount; (mount = getmntent(mounts));) {
		if (!strcmp(mount->mnt_type, "cgroup")
			    ? !hasmntopt(mount, "perf_event")
			    : found || strcmp(mount->mnt_type, "cgroup2") != 0)
			continue;
		free(found);
		found = string_copy(mount->mnt_dir);
	}
	endmntent(mounts);
	return found;
}

struct error *cgroup_open(const char *name, int *directory)
{
	AUTO_FREE char *mount = find_mount();

	if (!mount)
		return error_create("no cgroup file system is mounted; mount cgroup2, or name the "
				    "processes with -p");
	AUTO_FREE char *path = text_starts_with(name, mount)
				       ? string_copy(name)
				       : string_format("%s/%s", mount, name + (*name == '/'));

	*directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*directory < 0)
		return error_advise(error_system(errno, "cannot open the cgroup %s", path),
				    "/proc/PID/cgroup shows a process's cgroup");
	return NULL;
}

uint64_t cgroup_id(int directory)
{
	struct stat status;

	return fstat(directory, &status) ? 0 : status.st_ino;
}

bool cgroup_is_version_1(int directory)
{
	struct statfs status;

	return !fstatfs(directory, &status) && status.f_type == CGROUP_SUPER_MAGIC;
}
