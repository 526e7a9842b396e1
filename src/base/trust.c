#include "base/trust.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <linux/magic.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/parse.h"
#include "base/text.h"

#define MOST_LINKS 40
#define AS_FOLDER (O_PATH | O_DIRECTORY | O_CLOEXEC)

static bool sudo_id(const char *variable, uint32_t *id)
{
	const char *text = getenv(variable);
	uint64_t number = 0;
	bool is_set =
		geteuid() == 0 && text && parse_unsigned(text, &number) && number < UINT32_MAX;

	*id = (uint32_t)number;
	return is_set;
}

bool trust_sudo_user(uid_t *user, gid_t *group)
{
	return sudo_id("SUDO_UID", user) && sudo_id("SUDO_GID", group);
}

bool trust_owner(uid_t owner)
{
	uid_t invoker;

	return owner == 0 || owner == geteuid() ||
	       (sudo_id("SUDO_UID", &invoker) && owner == invoker);
}

struct credentials {
	uid_t user;
	gid_t group;
	int group_count;
	gid_t *groups;
};

/*
 * sudo has dropped the user's supplementary groups, so they come from the group database, as at a
 * login.
 */
static void look_up_groups(struct credentials *credentials)
{
	const struct passwd *account = getpwuid(credentials->user);

	credentials->group_count = NGROUPS_MAX;
	if (!account || getgrouplist(account->pw_name, credentials->group, credentials->groups,
				     &credentials->group_count) < 0)
		credentials->group_count = 0;
}

/*
 * Raw system calls change one thread's credentials, unlike libc's wrappers. Leaving root suspends
 * the capabilities too.
 */
static bool switch_credentials(const struct credentials *credentials)
{
	return !syscall(SYS_setresuid, -1, 0, -1) &&
	       !syscall(SYS_setgroups, credentials->group_count, credentials->groups) &&
	       !syscall(SYS_setresgid, -1, credentials->group, -1) &&
	       !syscall(SYS_setresuid, -1, credentials->user, -1);
}

/* The kernel is asked, since it alone knows of ACLs, security modules and remote servers. */
static int open_as(uid_t user, gid_t group, const char *path)
{
	AUTO_FREE gid_t *own_groups = NEW_ARRAY(gid_t, NGROUPS_MAX);
	AUTO_FREE gid_t *other_groups = NEW_ARRAY(gid_t, NGROUPS_MAX);
	struct credentials own = { geteuid(), getegid(), getgroups(NGROUPS_MAX, own_groups),
				   own_groups };
	struct credentials other = { user, group, .groups = other_groups };

	look_up_groups(&other);
	int fd = switch_credentials(&other) ? file_open_regular(OWN_ROOT, path, FOLLOW_LINKS) : -1;

	(void)switch_credentials(&own);
	return fd;
}

bool trust_sudo_user_may_read(int fd)
{
	struct stat wanted;
	struct stat found;
	uid_t user;
	gid_t group;

	if (!trust_sudo_user(&user, &group) || !user)
		return true;
	AUTO_FREE char *path = file_real_path(fd);
	AUTO_CLOSE int theirs = path ? open_as(user, group, path) : -1;

	return theirs >= 0 && !fstat(fd, &wanted) && !fstat(theirs, &found) &&
	       wanted.st_dev == found.st_dev && wanted.st_ino == found.st_ino;
}

static int resolve_path(int from, const char *path, int *links_left);

static int follow(int link, uid_t owner, int above, int *links_left)
{
	char target[PATH_MAX] = "";
	struct stat status;

	errno = ELOOP;
	if (--*links_left < 0 || readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return -1;
	AUTO_CLOSE int folder = resolve_path(above, target, links_left);

	if (folder < 0 || trust_owner(owner) || (!fstat(folder, &status) && status.st_uid == owner))
		return file_take(&folder);
	errno = EXDEV;
	return -1;
}

static int enter(int above, const char *name, int *links_left)
{
	/* O_DIRECTORY makes the kernel mount what is mounted on demand. */
	int folder = openat(above, name, AS_FOLDER | O_NOFOLLOW);

	if (folder >= 0 || errno != ENOTDIR)
		return folder;
	AUTO_CLOSE int link = openat(above, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct statfs system;
	struct stat status;

	if (link < 0 || fstat(link, &status) || !S_ISLNK(status.st_mode))
		return -1;
	/*
	 * A magic link such as /proc/PID/root is the kernel's, and has no path that could be
	 * resolved.
	 */
	return !fstatfs(link, &system) && system.f_type == PROC_SUPER_MAGIC
		       ? openat(above, name, AS_FOLDER)
		       : follow(link, status.st_uid, above, links_left);
}

static int resolve_path(int from, const char *path, int *links_left)
{
	AUTO_FREE char *copy = string_copy(path);
	int folder = openat(from, *path == '/' ? "/" : ".", AS_FOLDER);

	for (char *rest = copy, *name; folder >= 0 && (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		AUTO_CLOSE int above = folder;

		folder = enter(above, name, links_left);
	}
	return folder;
}

int trust_open_folder(int from, const char *path)
{
	return geteuid() ? openat(from, path, AS_FOLDER)
			 : resolve_path(from, path, &(int){ MOST_LINKS });
}

int trust_open_parent(const char *path)
{
	AUTO_FREE char *folder = string_format("%.*s.", (int)(text_base_name(path) - path), path);

	return trust_open_folder(AT_FDCWD, folder);
}

struct error *trust_error(int number, const char *action, const char *path)
{
	return number == EXDEV ? error_create("cannot %s %s: another user's link leads out of that "
					      "user's folders",
					      action, path)
			       : error_system(number, "cannot %s %s", action, path);
}
