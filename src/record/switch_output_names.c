#include "record/switch_output_names.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/trust.h"

#define HUNDREDTH (10 * MILLISECOND)

void switch_output_names_deinit(struct switch_output_names *files)
{
	vector_each(file, &files->kept)
		free(file->name);
	vector_deinit(&files->kept);
}

/* 0 if there is no such name. */
static uint64_t inode_at(int folder, const char *name)
{
	struct stat status;

	return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) ? 0 : status.st_ino;
}

static uint64_t inode_of(const struct output *output)
{
	struct stat status;

	return fstat(output->fd, &status) ? 0 : status.st_ino;
}

/* Names keep the order of the files, even where two end in one hundredth or the clock goes back. */
static char *next_hidden_name(struct switch_output_names *files, const char *stem)
{
	char date[sizeof("YYYYmmddHHMMSS")] = "";
	struct tm local;

	files->last_hundredth =
		MAX(files->last_hundredth + 1, clock_read(CLOCK_REALTIME) / HUNDREDTH);
	if (localtime_r(&(time_t){ (time_t)(files->last_hundredth / 100) }, &local))
		strftime(date, sizeof(date), "%Y%m%d%H%M%S", &local);
	return string_format(".%s.%s%02u", stem, date, (unsigned)(files->last_hundredth % 100));
}

/* What others have put under its name is left alone. */
static struct error *rename_output(struct output *output, int folder, const char *name)
{
	const char *old = text_base_name(output->path);
	AUTO_FREE char *path =
		string_format("%.*s%s", (int)(old - output->path), output->path, name);

	if (inode_at(folder, old) == inode_of(output) && renameat(folder, old, folder, name))
		return trust_error(errno, "write", path);
	free(output->path);
	output->path = TAKE(path);
	return NULL;
}

struct error *switch_output_names_set_aside(struct switch_output_names *files,
					    struct output *output)
{
	AUTO_CLOSE int folder = trust_open_parent(output->path);

	if (folder < 0)
		return trust_error(errno, "write", output->path);
	for (;;) {
		AUTO_FREE char *hidden = next_hidden_name(files, text_base_name(output->path));

		if (!inode_at(folder, hidden) && !inode_at(folder, hidden + 1))
			return rename_output(output, folder, hidden);
	}
}

/* A file that the user has put in its place stays. */
static void delete_oldest(struct switch_output_names *files, int folder)
{
	struct dated_file *oldest = files->kept.items;

	if (inode_at(folder, oldest->name) == oldest->inode)
		unlinkat(folder, oldest->name, 0);
	free(oldest->name);
	memmove(oldest, oldest + 1, --files->kept.count * sizeof(*oldest));
}

struct error *switch_output_names_reveal(struct switch_output_names *files, struct output *output)
{
	AUTO_FREE char *name = string_copy(text_base_name(output->path) + 1);
	AUTO_CLOSE int folder = trust_open_parent(output->path);

	if (folder < 0)
		return trust_error(errno, "write", output->path);
	TRY(rename_output(output, folder, name));
	if (inode_at(folder, name) != inode_of(output))
		return error_advise(error_system(ENOENT, "cannot finish %s", output->path),
				    "move or remove a file only once its name ends in a timestamp");
	if (!files->most)
		return NULL;
	vector_push(&files->kept, { TAKE(name), inode_of(output) });
	if (files->kept.count > files->most)
		delete_oldest(files, folder);
	return NULL;
}
