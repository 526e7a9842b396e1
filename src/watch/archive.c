#include "watch/archive.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/message.h"
#include "base/output.h"
#include "base/text.h"
#include "base/trust.h"

#define LIST_NAME ".sonde-watch"
#define LARGEST_LIST (64 * MIB)
#define NAME_PREFIX "spike-"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-."

static bool describe_file(const struct archive *archive, const char *name,
			  struct archived_file *file)
{
	struct stat status;

	if (!text_starts_with(name, NAME_PREFIX) || name[strspn(name, NAME_CHARACTERS)] ||
	    strlen(name) >= sizeof(file->name) ||
	    fstatat(archive->folder, name, &status, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISREG(status.st_mode))
		return false;
	*file = (struct archived_file){ "", status.st_ino, (uint64_t)status.st_size,
					nanoseconds_of(status.st_mtim) };
	memcpy(file->name, name, strlen(name) + 1);
	return true;
}

static bool is_unchanged(const struct archive *archive, const struct archived_file *file)
{
	struct archived_file found;

	return describe_file(archive, file->name, &found) && found.inode == file->inode &&
	       found.size == file->size && found.modified == file->modified;
}

static void read_list(struct archive *archive)
{
	AUTO_CLOSE int fd = file_open_regular(archive->folder, LIST_NAME, REFUSE_FINAL_LINK);
	LOCAL_BUFFER(text);

	if (fd < 0 || !file_read_rest(fd, LARGEST_LIST, &text))
		return;
	for (char *rest = buffer_text(&text), *line; (line = strsep(&rest, "\n"));) {
		struct archived_file file = { 0 };

		snprintf(file.name, sizeof(file.name), "%s", strsep(&line, " "));
		if (!line)
			continue;
		file.inode = strtoull(line, &line, 10);
		file.size = strtoull(line, &line, 10);
		file.modified = strtoull(line, &line, 10);
		vector_push(&archive->files, file);
	}
}

static struct error *write_list(const struct archive *archive)
{
	AUTO_FREE char *path = string_format("%s/" LIST_NAME, archive->path);
	LOCAL_OUTPUT(output);

	TRY(output_init_in_shared_folder(&output, path));
	vector_each(file, &archive->files)
		buffer_format(&output.pending, "%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
			      file->name, file->inode, file->size, file->modified);
	TRY(output_flush(&output));
	return output_publish(&output, REPLACE_EARLIER);
}

/* Whether the path still leads to the open folder, which someone may have moved or removed. */
static bool is_in_place(const struct archive *archive)
{
	struct stat named;
	struct stat held;

	return !fstat(archive->folder, &held) && !stat(archive->path, &named) &&
	       named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

struct error *archive_open(struct archive *archive)
{
	struct stat status;

	if (is_in_place(archive))
		return NULL;
	archive_deinit(archive);
	AUTO_CLOSE int located = folder_make(archive->path);
	AUTO_CLOSE int folder = located < 0 ? -1 : file_reopen(located, O_RDONLY);

	if (folder < 0 || fstat(folder, &status) || faccessat(folder, ".", W_OK, AT_EACCESS))
		return error_advise(trust_error(errno, "use the folder", archive->path),
				    "choose another with -o");
	if (status.st_mode & S_IWOTH)
		return error_create("every user may write to %s; give -o a folder of its own, such "
				    "as %s/spikes",
				    archive->path, archive->path);
	if (flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return error_create("another `sonde watch` saves into %s; give -o another folder",
				    archive->path);
	archive->folder = file_take(&folder);
	read_list(archive);
	return NULL;
}

void archive_deinit(struct archive *archive)
{
	file_close(&archive->folder);
	vector_deinit(&archive->files);
}

static bool is_taken(const char *stem)
{
	static const char *const endings[] = { "data", "txt", "html" };
	struct stat status;

	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		AUTO_FREE char *path = string_format("%s.%s", stem, endings[i]);

		if (!lstat(path, &status))
			return true;
	}
	return false;
}

/* A name is not used twice, even if its files are gone: a hook may still be about to read them. */
char *archive_choose_stem(struct archive *archive, const char *date)
{
	if (strcmp(date, archive->last_date) != 0)
		archive->last_number = 0;
	snprintf(archive->last_date, sizeof(archive->last_date), "%s", date);
	for (;;) {
		AUTO_FREE char *stem =
			++archive->last_number == 1
				? string_format("%s/" NAME_PREFIX "%s", archive->path, date)
				: string_format("%s/" NAME_PREFIX "%s-%u", archive->path, date,
						archive->last_number);

		if (!is_taken(stem))
			return TAKE(stem);
	}
}

static bool are_of_one_spike(const struct archived_file *a, const struct archived_file *b)
{
	return !strncmp(a->name, b->name, strcspn(a->name, ".") + 1);
}

/*
 * Forgets the files that are no longer Sonde's, and deletes those of `doomed`'s spike unless that
 * is NULL. Returns the size of the rest.
 */
static uint64_t sweep(struct archive *archive, const struct archived_file *doomed)
{
	uint64_t size = 0;
	size_t kept = 0;

	vector_each(file, &archive->files) {
		if (!is_unchanged(archive, file))
			continue;
		if (doomed && are_of_one_spike(file, doomed)) {
			unlinkat(archive->folder, file->name, 0);
			continue;
		}
		size += file->size;
		archive->files.items[kept++] = *file;
	}
	archive->files.count = kept;
	return size;
}

bool archive_delete_oldest(struct archive *archive)
{
	sweep(archive, NULL);
	if (!archive->files.count)
		return false;
	struct archived_file oldest = *archive->files.items;

	sweep(archive, &oldest);
	archive->deleted++;
	return true;
}

void archive_add(struct archive *archive, const char *path)
{
	struct archived_file file;

	if (!describe_file(archive, text_base_name(path), &file))
		return;
	vector_push(&archive->files, file);
	while (sweep(archive, NULL) > archive->quota &&
	       !are_of_one_spike(archive->files.items, &file))
		archive_delete_oldest(archive);
	struct error *error = write_list(archive);

	if (error)
		message("a later run will not count %s against the quota: %s", path,
			error->message);
	error_destroy(error);
}
