#include "linux/mounts.h"

#include <limits.h>
#include <mntent.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "linux/procfs.h"

/* A process maps its libraries in one burst, so one reading of its mountinfo serves them all. */
#define TABLE_LIFETIME (100 * MILLISECOND)
#define LONGEST_LINE (64 * KIB)
#define MOST_LINKS 40

struct entry {
	char *folder;
	remote_mount mount;
};

/* The remote mounts that one task sees. */
struct mount_table {
	int32_t tid;
	uint64_t read_at;
	VECTOR(struct entry) entries;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mount_table own_table;
static struct mount_table other_table;

/* 9p counts as local: the hypervisor itself serves it, as it does a virtual disk. */
static bool is_remote_type(const char *type)
{
	return text_starts_with(type, "fuse.") || text_starts_with(type, "fuseblk") ||
	       TEXT_IS_ANY(type, "fuse", "virtiofs", "nfs", "nfs4", "cifs", "smb3", "ceph", "afs",
			   "lustre", "gpfs", "beegfs", "pvfs2", "coda", "panfs", "wekafs");
}

static remote_mount look_up(const struct mount_table *table, const char *path)
{
	const struct entry *best = NULL;

	vector_each(entry, &table->entries) {
		size_t length = strcmp(entry->folder, "/") ? strlen(entry->folder) : 0;

		if (!strncmp(path, entry->folder, length) && strchr("/", path[length]) &&
		    (!best || length >= strlen(best->folder)))
			best = entry;
	}
	return best ? best->mount : LOCAL_MOUNT;
}

/* An image that is pulled lazily has FUSE mounts as its layers. Their paths are the host's. */
static remote_mount look_up_layers(char *options)
{
	remote_mount found = LOCAL_MOUNT;
	char *rest = NULL;

	for (char *word = strtok_r(options, ",:=", &rest); word && !found;
	     word = strtok_r(NULL, ",:=", &rest))
		found = *word == '/' ? look_up(&own_table, word) : LOCAL_MOUNT;
	return found;
}

static bool refresh(struct mount_table *table, int32_t tid)
{
	if (table->tid == tid && table->read_at && clock_now() - table->read_at < TABLE_LIFETIME)
		return true;
	AUTO_FREE char *path = tid ? procfs_path(tid, "mounts") : string_copy("/proc/self/mounts");
	AUTO_FREE char *line = reallocate(NULL, LONGEST_LINE, 1);
	FILE *file = setmntent(path, "re");
	struct mntent entry;

	if (!file)
		return false;
	vector_each(old, &table->entries)
		free(old->folder);
	table->entries.count = 0;
	table->tid = tid;
	table->read_at = clock_now();
	while (getmntent_r(file, &entry, line, LONGEST_LINE)) {
		remote_mount mount = LOCAL_MOUNT;

		if (is_remote_type(entry.mnt_type))
			mount = hash_mix(hash_bytes(entry.mnt_fsname, strlen(entry.mnt_fsname)),
					 hash_bytes(entry.mnt_dir, strlen(entry.mnt_dir)));
		else if (!strcmp(entry.mnt_type, "overlay"))
			mount = look_up_layers(entry.mnt_opts);
		if (mount)
			vector_push(&table->entries, { string_copy(entry.mnt_dir), mount });
	}
	endmntent(file);
	return true;
}

/* A task's mountinfo leaves out the mount into which it has called chroot(). */
static remote_mount look_up_root(int32_t tid)
{
	AUTO_FREE char *link = procfs_path(tid, "root");
	char root[PATH_MAX] = "";

	return readlink(link, root, sizeof(root) - 1) > 1 ? look_up(&own_table, root) : LOCAL_MOUNT;
}

bool mounts_find_remote(int32_t tid, const char *path, remote_mount *found)
{
	struct mount_table *table = tid ? &other_table : &own_table;

	pthread_mutex_lock(&lock);
	bool is_known = refresh(&own_table, 0) && refresh(table, tid);

	*found = is_known ? look_up(table, path) : LOCAL_MOUNT;
	if (is_known && tid && !*found && own_table.entries.count)
		*found = look_up_root(tid);
	pthread_mutex_unlock(&lock);
	return is_known;
}

/*
 * Of the file systems that have no disk, FUSE and NFS list their write-back state by their device.
 */
remote_mount mounts_by_device(uint64_t device)
{
	if (!device || major(device))
		return LOCAL_MOUNT;
	AUTO_FREE char *path = string_format("/sys/class/bdi/0:%u", minor(device));

	return access(path, F_OK) ? LOCAL_MOUNT : device;
}

struct walk {
	int root;
	int folder;
	char *path;
	char *rest; /* of `path` */
	size_t depth;
	int links;
	remote_mount found;
};

static bool follow_link(struct walk *walk, int link)
{
	char target[PATH_MAX] = "";

	if (++walk->links > MOST_LINKS || readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return false;
	walk->rest = string_format("%s/%s", target, walk->rest);
	free(walk->path);
	walk->path = walk->rest;
	if (*target == '/') {
		file_close(&walk->folder);
		walk->folder = file_duplicate(walk->root);
		walk->depth = 0;
	}
	return true;
}

/* A name is looked up in its folder's file system, and that is known to be local. */
static bool step(struct walk *walk)
{
	const char *name = strtok_r(NULL, "/", &walk->rest);
	bool climbs = name && !strcmp(name, "..");
	struct statx status;

	if (!name)
		return false;
	if (!strcmp(name, ".") || (climbs && !walk->depth))
		return true;
	AUTO_CLOSE int next = openat(walk->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (next < 0 || statx(next, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status))
		return false;
	if (S_ISLNK(status.stx_mode))
		return follow_link(walk, next);
	walk->found = mounts_by_device(makedev(status.stx_dev_major, status.stx_dev_minor));
	walk->depth = climbs ? walk->depth - 1 : walk->depth + 1;
	file_close(&walk->folder);
	walk->folder = file_take(&next);
	return !walk->found;
}

remote_mount mounts_by_walking(int root, const char *path)
{
	AUTO_CLOSE int own = root == OWN_ROOT ? open("/", O_PATH | O_CLOEXEC) : -1;
	struct walk walk = { root == OWN_ROOT ? own : root, .path = string_copy(path) };
	struct statx status;

	if (!statx(walk.root, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status))
		walk.found = mounts_by_device(makedev(status.stx_dev_major, status.stx_dev_minor));
	walk.rest = walk.path;
	walk.folder = file_duplicate(walk.root);
	while (!walk.found && step(&walk))
		continue;
	file_close(&walk.folder);
	free(walk.path);
	return walk.found;
}
