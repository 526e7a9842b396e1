#include "base/trust.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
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

static int walk(int from, const char *path, int *links_left);

static int follow(int link, uid_t owner, int above, int *links_left)
{
	char target[PATH_MAX] = "";
	struct stat status;

	errno = ELOOP;
	if (--*links_left < 0 || readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return -1;
	AUTO_CLOSE int folder = walk(above, target, links_left);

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
	/* A link such as /proc/PID/root is the kernel's, and has no path that could be walked. */
	return !fstatfs(link, &system) && system.f_type == PROC_SUPER_MAGIC
		       ? openat(above, name, AS_FOLDER)
		       : follow(link, status.st_uid, above, links_left);
}

static int walk(int from, const char *path, int *links_left)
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
	return geteuid() ? openat(from, path, AS_FOLDER) : walk(from, path, &(int){ MOST_LINKS });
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
