#include "trace/memory_limits.h"

#include <errno.h>
#include <limits.h>

/* PROC_CGROUP_INIT_INO */
#define INITIAL_CGROUP_NAMESPACE 0xEFFFFFFBU
/* cgroup v1 spells "no limit" as a number near 2^63. */
#define LARGEST_LIMIT ((uint64_t)1 << 62)
#define KIB 1024

/* The memory controller's file names and memory.stat keys, in cgroup v1 or v2. */
struct hierarchy {
	const char *mount;
	const char *limits[2];
	const char *usage;
	const char *active_file;
	const char *inactive_file;
	const char *shmem;
	const char *root_file; /* a file that only the root cgroup has, or only the root lacks */
	bool root_has_it;
};

static const struct hierarchy version_1 = {
	.mount = "/sys/fs/cgroup/memory",
	.limits = { "memory.limit_in_bytes" },
	.usage = "memory.usage_in_bytes",
	.active_file = "\ntotal_active_file ",
	.inactive_file = "\ntotal_inactive_file ",
	.shmem = "\ntotal_shmem ",
	.root_file = "release_agent",
	.root_has_it = true,
};

static const struct hierarchy version_2 = {
	.mount = "/sys/fs/cgroup",
	.limits = { "memory.max", "memory.high" },
	.usage = "memory.current",
	.active_file = "\nactive_file ",
	.inactive_file = "\ninactive_file ",
	.shmem = "\nshmem ",
	.root_file = "cgroup.events",
};

/* Static, since a signal handler's stack has no room for them. */
static char text[2 * PATH_MAX];
static char path[PATH_MAX + 2 * FILE_NAME_SIZE];

static uint64_t number_after(const char *key)
{
	const char *rest = strstr(text, key);

	if (!rest)
		return 0;
	rest += strlen(key);
	return take_number(&rest);
}

/* The next three functions take the name of a file of the cgroup in `path`. */
static bool has_file(const char *name)
{
	char *end = path + strlen(path);

	stpcpy(stpcpy(end, "/"), name);
	bool is_there = !access(path, F_OK);

	*end = '\0';
	return is_there;
}

static bool read_file(const char *name)
{
	char *end = path + strlen(path);

	stpcpy(stpcpy(end, "/"), name);
	bool is_read = read_text(path, text, sizeof(text));

	*end = '\0';
	return is_read;
}

/* UINT64_MAX for "max", and if there is no such file. */
static uint64_t read_number(const char *name)
{
	return read_file(name) && *text != 'm' ? number_after("") : UINT64_MAX;
}

static void read_cgroup_room(const struct hierarchy *hierarchy, struct memory_limits *limits)
{
	uint64_t limit = UINT64_MAX;
	struct stat status;

	for (size_t i = 0; i < 2 && hierarchy->limits[i]; i++)
		limit = smaller(limit, read_number(hierarchy->limits[i]));
	if (limit > LARGEST_LIMIT)
		return;
	uint64_t usage = read_number(hierarchy->usage);

	read_file("memory.stat");
	uint64_t cache =
		number_after(hierarchy->active_file) + number_after(hierarchy->inactive_file);
	uint64_t free = saturating_subtract(limit, saturating_subtract(usage, cache));

	if (free >= limits->cgroup.free || stat(path, &status))
		return;
	limits->cgroup = (struct memory_room){ free, number_after(hierarchy->shmem) };
	limits->cgroup_inode = status.st_ino;
}

/* The hierarchy that has the memory controller, or NULL. Leaves the cgroup's folder in `path`. */
static const struct hierarchy *find_own_cgroup(void)
{
	const struct hierarchy *found = NULL;

	for (char *line = text, *end; found != &version_1 && (end = strchr(line, '\n'));
	     line = end + 1) {
		*end = '\0';
		char *own = strstr(line, ":/");

		if (!own || end - own >= PATH_MAX)
			continue;
		*own++ = '\0';
		if (strstr(line, "memory") || !strcmp(line, "0:")) {
			found = strstr(line, "memory") ? &version_1 : &version_2;
			stpcpy(stpcpy(path, found->mount), own[1] ? own : "");
		}
	}
	return found;
}

static bool is_in_initial_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/cgroup", &status) || status.st_ino == INITIAL_CGROUP_NAMESPACE;
}

static void read_cgroups(const struct hierarchy *hierarchy, struct memory_limits *limits)
{
	size_t mount_length = strlen(hierarchy->mount);
	bool is_seen = is_in_initial_namespace() && (!path[mount_length] || !access(path, F_OK));

	for (; path[mount_length]; *strrchr(path, '/') = '\0')
		read_cgroup_room(hierarchy, limits);
	read_cgroup_room(hierarchy, limits);
	/* A container is shown its own cgroup at the mount, whatever its path is. */
	limits->has_hidden_cgroup =
		!is_seen && (!has_file("cgroup.procs") ||
			     has_file(hierarchy->root_file) == hierarchy->root_has_it);
}

static bool read_limits(struct memory_limits *limits)
{
	*limits = (struct memory_limits){ .machine.free = UINT64_MAX, .cgroup.free = UINT64_MAX };
	if (!read_text("/proc/self/cgroup", text, sizeof(text)) &&
	    (errno != ENOENT || access("/proc/self", F_OK)))
		return false;
	const struct hierarchy *hierarchy = find_own_cgroup();

	if (hierarchy)
		read_cgroups(hierarchy, limits);
	if (read_text("/proc/meminfo", text, sizeof(text)))
		limits->machine = (struct memory_room){ number_after("\nMemAvailable:") * KIB,
							number_after("\nShmem:") * KIB };
	return true;
}

struct memory_limits memory_limits_find(void)
{
	static struct memory_limits last = { .machine.free = UINT64_MAX,
					     .cgroup.free = UINT64_MAX,
					     .has_hidden_cgroup = true };
	struct memory_limits limits;

	if (read_limits(&limits))
		return last = limits;
	limits = last;
	limits.machine.shared = limits.cgroup.shared = UINT64_MAX;
	limits.is_stale = true;
	return limits;
}
