#include "session/trace_folder.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/output.h"

static struct error *cannot_make(const char *path)
{
	return error_advise(error_system(errno, "cannot make the folder %s", path),
			    "choose another place with -o");
}

/* One that is new is entered through no link, in case it has been swapped meanwhile. */
static int enter(int above, const char *name, bool must_be_new)
{
	bool is_new = !mkdirat(above, name, 0700);

	if (!is_new && (must_be_new || (errno != EEXIST && faccessat(above, name, F_OK, 0))))
		return -1;
	int folder = openat(above, name,
			    O_DIRECTORY | O_CLOEXEC | (is_new ? O_RDONLY | O_NOFOLLOW : O_PATH));

	if (is_new)
		output_give_to_sudo_user(folder);
	return folder;
}

static int make_path(const char *path)
{
	AUTO_FREE char *copy = string_copy(path);
	int folder = open("/", O_PATH | O_CLOEXEC);

	for (char *rest = copy, *name; folder >= 0 && (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		AUTO_CLOSE int above = folder;

		folder = enter(above, name, false);
	}
	return folder;
}

struct error *trace_folder_prepare(const char *output)
{
	AUTO_CLOSE int folder = make_path(output);

	if (folder < 0 || faccessat(folder, ".", W_OK, AT_EACCESS))
		return cannot_make(output);
	if (!faccessat(folder, "ust", F_OK, 0) || !faccessat(folder, "kernel", F_OK, 0) ||
	    !faccessat(folder, "metadata", F_OK, 0))
		return error_create(
			"%s holds a trace already; remove it, or choose another folder with -o",
			output);
	return NULL;
}

struct error *trace_folder_create(const char *output, bool is_kernel, int *folder, char **path)
{
	AUTO_FREE char *parent =
		is_kernel ? string_copy(output) : string_format("%s/ust/uid/%u", output, geteuid());
	AUTO_CLOSE int above = make_path(parent);
	const char *usual = is_kernel ? "kernel" : "64-bit";

	for (unsigned number = 1; above >= 0; number++) {
		AUTO_FREE char *name =
			number == 1 ? string_copy(usual) : string_format("%s-%u", usual, number);

		*folder = enter(above, name, true);
		if (*folder >= 0) {
			*path = string_format("%s/%s", parent, name);
			return NULL;
		}
		if (errno != EEXIST)
			break;
	}
	return cannot_make(parent);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	(void)remove(path);
	return 0;
}

void trace_folder_remove(const char *output)
{
	const int most_open_folders = 8;

	nftw(output, remove_entry, most_open_folders, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
