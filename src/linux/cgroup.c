#include "linux/cgroup.h"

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
#include "linux/procfs.h"

#define PERF_CONTROLLER "perf_event"

char *cgroup_mount(const char *controller)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *found = NULL;

	if (!mounts)
		return NULL;
	for (struct mntent *mount; (mount = getmntent(mounts));) {
		if (!strcmp(mount->mnt_type, "cgroup")
			    ? !hasmntopt(mount, controller)
			    : found || strcmp(mount->mnt_type, "cgroup2") != 0)
			continue;
		free(found);
		found = string_copy(mount->mnt_dir);
	}
	endmntent(mounts);
	return found;
}

static bool lists_controller(char *list, const char *controller)
{
	for (char *name; (name = strsep(&list, ","));) {
		if (!strcmp(name, controller))
			return true;
	}
	return false;
}

/* A line reads "3:cpu,cpuacct:/NAME". That of version 2 lists no controller, and comes last. */
char *cgroup_of(int32_t pid, const char *controller)
{
	LOCAL_BUFFER(text);

	if (!procfs_read(pid, "cgroup", &text))
		return NULL;
	for (char *rest = buffer_text(&text), *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		char *controllers = strsep(&line, ":");

		if (line && (!*controllers || lists_controller(controllers, controller)))
			return string_copy(line);
	}
	return NULL;
}

static bool contains(const char *outer, const char *inner)
{
	return !strcmp(outer, "/") ||
	       (text_starts_with(inner, outer) && strchr("/", inner[strlen(outer)]));
}

bool cgroup_widen_to(int32_t pid, char **common)
{
	AUTO_FREE char *own = cgroup_of(pid, PERF_CONTROLLER);

	if (!own || *own != '/' || (*common && contains(*common, own)))
		return false;
	if (!*common)
		*common = string_copy(own);
	while (!contains(*common, own)) {
		char *slash = strrchr(*common, '/');

		slash[slash == *common] = '\0';
	}
	return true;
}

struct error *cgroup_open(const char *name, int *directory)
{
	AUTO_FREE char *mount = cgroup_mount(PERF_CONTROLLER);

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
