/*
 * A file's readers are rounded down to everyone, one group, or its owner. The folders above an
 * input keep others out too, so they count, except those that are above the output as well: they
 * guard both alike. So a 0644 file in a private home gives a 0644 page beside it, and a 0600 one
 * in /tmp.
 *
 * An ACL is never copied. It could only be intersected with those of other inputs by guessing who
 * is in which group.
 */
#include "base/output_permissions.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/vector.h"

#define POSIX_ACL "system.posix_acl_access"
#define ORDINARY_MODE 0666

enum reach {
	REACH_OWNER,
	REACH_GROUP,
	REACH_EVERYONE,
};

struct readers {
	enum reach reach;
	gid_t group; /* for REACH_GROUP */
};

/* A folder that not everyone may enter. */
struct barrier {
	dev_t device;
	ino_t inode;
	struct readers readers;
};

typedef VECTOR(struct barrier) barrier_vector;

static const struct readers owner_only = { .reach = REACH_OWNER };

static struct {
	bool has_any;
	struct readers of_files;
	barrier_vector barriers;
} inputs = { .of_files.reach = REACH_EVERYONE };

static struct readers intersect(struct readers a, struct readers b)
{
	if (a.reach == REACH_GROUP && b.reach == REACH_GROUP && a.group != b.group)
		return owner_only;
	return a.reach < b.reach ? a : b;
}

/* With an ACL, the mode's group bits are only its mask, and an entry can shut someone out. */
static enum reach reach_by_acl(const char *path, unsigned permission)
{
	struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[64];
	} acl;
	ssize_t size = getxattr(path, POSIX_ACL, &acl, sizeof(acl));
	enum reach reach = REACH_EVERYONE;

	if (size < 0 && errno != ENODATA && errno != ENOTSUP)
		return REACH_OWNER;
	if (size < (ssize_t)sizeof(acl.header))
		return REACH_EVERYONE;
	for (size_t i = 0; i < ((size_t)size - sizeof(acl.header)) / sizeof(*acl.entries); i++) {
		unsigned tag = le16toh(acl.entries[i].e_tag);

		if (le16toh(acl.entries[i].e_perm) & permission)
			continue;
		if (tag == ACL_USER || tag == ACL_GROUP_OBJ)
			return REACH_OWNER;
		if (tag == ACL_GROUP)
			reach = REACH_GROUP;
	}
	return reach;
}

/* `permission` is S_IROTH or S_IXOTH, which an ACL spells alike. */
static struct readers readers_of(const char *path, const struct stat *status, unsigned permission)
{
	enum reach by_mode = !(status->st_mode & permission << 3) ? REACH_OWNER
			     : status->st_mode & permission	  ? REACH_EVERYONE
								  : REACH_GROUP;
	enum reach by_acl = reach_by_acl(path, permission);

	return (struct readers){ MIN(by_mode, by_acl), status->st_gid };
}

static bool is_among(const barrier_vector *barriers, struct barrier wanted)
{
	vector_each(barrier, barriers) {
		if (barrier->device == wanted.device && barrier->inode == wanted.inode)
			return true;
	}
	return false;
}

/*
 * Lists the barriers among the folders that end at a slash in `path`. False if one of them cannot
 * be examined.
 */
static bool list_barriers(const char *path, barrier_vector *barriers)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		AUTO_FREE char *folder = string_format("%.*s/", (int)(slash - path), path);
		struct stat status;

		if (stat(folder, &status))
			return false;
		struct barrier barrier = { status.st_dev, status.st_ino,
					   readers_of(folder, &status, S_IXOTH) };

		if (barrier.readers.reach != REACH_EVERYONE && !is_among(barriers, barrier))
			vector_push(barriers, barrier);
	}
	return true;
}

static void narrow(struct readers readers)
{
	inputs.has_any = true;
	inputs.of_files = intersect(inputs.of_files, readers);
}

/* As the readers of traces do, it follows links to files but not to folders. */
static void add_entries(const char *folder)
{
	DIR *entries = opendir(folder);

	if (!entries) {
		narrow(owner_only);
		return;
	}
	for (struct dirent *entry; inputs.of_files.reach && (entry = readdir(entries));) {
		AUTO_CLOSE int fd = openat(dirfd(entries), entry->d_name, O_PATH | O_CLOEXEC);
		struct stat file;
		struct stat name;

		if (*entry->d_name == '.' || fd < 0 || fstat(fd, &file) ||
		    fstatat(dirfd(entries), entry->d_name, &name, AT_SYMLINK_NOFOLLOW))
			continue;
		if (S_ISREG(file.st_mode) || S_ISDIR(name.st_mode))
			output_permissions_add_file(fd);
	}
	closedir(entries);
}

void output_permissions_add_file(int fd)
{
	AUTO_FREE char *path = file_real_path(fd);
	struct stat status;

	if (!path || fstat(fd, &status) || !status.st_nlink ||
	    !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
	    !list_barriers(path, &inputs.barriers)) {
		narrow(owner_only);
		return;
	}
	narrow(readers_of(path, &status, S_IROTH));
	if (S_ISDIR(status.st_mode))
		add_entries(path);
}

void output_permissions_add_live(void)
{
	narrow(owner_only);
}

static struct readers readers_in(int folder)
{
	struct readers readers = inputs.has_any ? inputs.of_files : owner_only;
	AUTO_FREE char *path = file_real_path(folder);
	AUTO_FREE char *inside = string_format("%s/", path ? path : "");
	CLEANUP(free_pointer_at) barrier_vector shared = { 0 };

	(void)list_barriers(inside, &shared);
	vector_each(barrier, &inputs.barriers) {
		if (!is_among(&shared, *barrier))
			readers = intersect(readers, barrier->readers);
	}
	return readers;
}

/* The kernel is asked, since a folder's default ACL takes the place of the umask. */
static mode_t ordinary_mode_in(int folder)
{
	AUTO_CLOSE int probe = openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, ORDINARY_MODE);
	struct stat status;

	if (probe >= 0 && !fstat(probe, &status))
		return status.st_mode & ORDINARY_MODE;
	mode_t mask = umask(S_IRWXG | S_IRWXO);

	umask(mask);
	return ORDINARY_MODE & ~mask;
}

/* The group's bits would also unmask the entries that the file has inherited from its folder. */
static bool give_to_group(int fd, gid_t group)
{
	return (!fremovexattr(fd, POSIX_ACL) || errno == ENODATA || errno == ENOTSUP) &&
	       !fchown(fd, (uid_t)-1, group);
}

void output_permissions_apply(int fd, int folder)
{
	struct readers readers = readers_in(folder);

	/* If this fails, the file stays private. */
	if (readers.reach == REACH_EVERYONE)
		(void)fchmod(fd, ordinary_mode_in(folder));
	else if (readers.reach == REACH_GROUP && give_to_group(fd, readers.group))
		(void)fchmod(fd, ordinary_mode_in(folder) & (S_IRWXU | S_IRGRP));
}
