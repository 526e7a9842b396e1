#include "base/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/output_permissions.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/trust.h"

#define DRAIN_SIZE (64 * KIB)
#define MOST_LINKS 8
#define STALL_MILLISECONDS 500

void output_give_to_sudo_user(int fd)
{
	uid_t user;
	gid_t group;

	/* Some file systems have no owners. The file is still good then. */
	if (trust_sudo_user(&user, &group))
		(void)!fchown(fd, user, group);
}

static struct error *cannot_write(int number, const char *path)
{
	if (!strcmp(path, "-"))
		return error_system(number, "cannot write to stdout");
	struct error *error = trust_error(number, "write", path);

	if (number == ENOSPC || number == EDQUOT)
		return error_advise(error, "free some space, or write to another disk with -o");
	return error_advise(error, "choose another place with -o");
}

static int directory_length(const char *path)
{
	return (int)(text_base_name(path) - path);
}

static const char *name_in_folder(const struct output *output)
{
	return *text_base_name(output->path) ? text_base_name(output->path) : ".";
}

static struct error *create_temporary(struct output *output, int folder)
{
	uint64_t unique = (uint64_t)getpid();

	(void)!getrandom(&unique, sizeof(unique), GRND_NONBLOCK);
	AUTO_FREE char *name = string_format(".sonde-%016llx", (unsigned long long)unique);

	/* A file with no name leaves nothing behind if Sonde is killed. Not every file system has
	 * them. */
	output->fd = openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, OUTPUT_PRIVATE);
	output->is_nameless = output->fd >= 0;
	if (!output->is_nameless)
		output->fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				    OUTPUT_PRIVATE);
	if (output->fd < 0)
		return cannot_write(errno, output->path);
	output->folder = file_duplicate(folder);
	output->temporary_name = TAKE(name);
	return NULL;
}

static void forget_temporary(struct output *output)
{
	file_close(&output->folder);
	free(TAKE(output->temporary_name));
}

static struct error *follow_link(struct output *output, int link)
{
	char target[PATH_MAX] = "";

	if (readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return cannot_write(errno, output->path);
	AUTO_FREE char *path = output->path;

	output->path = string_format("%.*s%s", target[0] == '/' ? 0 : directory_length(path), path,
				     target);
	return NULL;
}

/* The descriptor that "-", /dev/stdout or a shell's >(...) stands for, or -1. */
static int named_descriptor(const char *path)
{
	static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };
	uint64_t fd;

	if (!strcmp(path, "-"))
		return STDOUT_FILENO;
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		if (text_starts_with(path, folders[i]) && parse_unsigned(text_base_name(path), &fd))
			return (int)MIN(fd, INT32_MAX);
	}
	return -1;
}

/* Unlike a file that is replaced, this one is written as it stands, so it has to be the user's own.
 */
static struct error *open_to_append(struct output *output, int folder, bool exists)
{
	struct stat status;

	output->fd = openat(folder, name_in_folder(output),
			    O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC |
				    (exists ? 0 : O_CREAT | O_EXCL),
			    OUTPUT_PRIVATE);
	if (output->fd < 0 || fstat(output->fd, &status))
		return cannot_write(errno, output->path);
	if (!exists) {
		output_give_to_sudo_user(output->fd);
		return NULL;
	}
	if (!S_ISREG(status.st_mode) || !trust_owner(status.st_uid) || status.st_nlink > 1)
		return error_create("%s is another user's file, or has other links; remove it, or "
				    "choose another place with -o",
				    output->path);
	if (!(status.st_mode & (S_IRWXG | S_IRWXO)))
		return NULL;
	bool was_readable = trust_sudo_user_may_read(output->fd);

	if (fchmod(output->fd, status.st_mode & S_IRWXU))
		return error_advise(error_system(errno, "cannot make %s private", output->path),
				    "choose another place with -o, or redirect stdout");
	if (was_readable)
		output_give_to_sudo_user(output->fd);
	return NULL;
}

/* For a link, it only changes the path. All else happens inside the opened folder, so swapping one
 * on the way there changes nothing. */
static struct error *open_one(struct output *output, bool appends)
{
	AUTO_CLOSE int folder = trust_open_parent(output->path);
	AUTO_CLOSE int found = folder < 0 ? -1
					  : openat(folder, name_in_folder(output),
						   O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status = { .st_mode = S_IFREG };

	if (folder < 0 || (found < 0 ? errno != ENOENT : fstat(found, &status)))
		return cannot_write(errno, output->path);
	if (S_ISREG(status.st_mode) && appends)
		return open_to_append(output, folder, found >= 0);
	if (S_ISREG(status.st_mode)) {
		TRY(create_temporary(output, folder));
		output_give_to_sudo_user(output->fd);
		return NULL;
	}
	if (!S_ISDIR(status.st_mode) && !trust_owner(status.st_uid))
		return error_create("%s is another user's link or special file; remove it, or "
				    "choose another place with -o",
				    output->path);
	if (S_ISLNK(status.st_mode))
		return follow_link(output, found);
	output->fd = file_reopen(found, O_WRONLY);
	return output->fd < 0 ? cannot_write(errno, output->path) : NULL;
}

static struct error *open_path(struct output *output, const char *path, mode_t mode, bool appends)
{
	*output = (struct output){ .fd = -1,
				   .path = string_copy(path),
				   .is_shared = mode == OUTPUT_SHARED };
	if (!*path)
		return error_usage("the output file's name is empty");

	for (int links = 0; links < MOST_LINKS && output->fd < 0; links++) {
		int inherited = named_descriptor(output->path);

		if (inherited < 0)
			TRY(open_one(output, appends));
		else if ((output->fd = file_duplicate(inherited)) < 0)
			return cannot_write(errno, path);
	}
	return output->fd < 0 ? cannot_write(ELOOP, path) : NULL;
}

struct error *output_init(struct output *output, const char *path, mode_t mode)
{
	return open_path(output, path, mode, false);
}

struct error *output_init_appending(struct output *output, const char *path)
{
	return open_path(output, path, OUTPUT_PRIVATE, true);
}

struct error *output_init_in_shared_folder(struct output *output, const char *path)
{
	*output = (struct output){ .fd = -1, .path = string_copy(path) };
	AUTO_CLOSE int folder = trust_open_parent(path);

	return folder < 0 ? cannot_write(errno, path) : create_temporary(output, folder);
}

void output_deinit(struct output *output)
{
	if (output->temporary_name) {
		unlinkat(output->folder, output->temporary_name, 0);
		forget_temporary(output);
	}
	file_close(&output->fd);
	free(TAKE(output->path));
	buffer_deinit(&output->pending);
}

struct error *output_publish(struct output *output, enum earlier_file earlier)
{
	struct stat status;

	if (!output->temporary_name)
		return NULL;
	AUTO_FREE char *descriptor = string_format("/proc/self/fd/%d", output->fd);
	const char *name = name_in_folder(output);
	int folder = output->folder;

	if (output->is_shared)
		output_permissions_apply(output->fd, folder);
	if (output->is_nameless &&
	    linkat(AT_FDCWD, descriptor, folder, output->temporary_name, AT_SYMLINK_FOLLOW))
		return cannot_write(errno, output->path);
	if (earlier == KEEP_EARLIER_AS_OLD &&
	    !fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) && status.st_size) {
		AUTO_FREE char *old = string_format("%s.old", output->path);

		if (renameat(folder, name, folder, text_base_name(old)))
			return cannot_write(errno, old);
	}
	if (renameat(folder, output->temporary_name, folder, name))
		return cannot_write(errno, output->path);
	forget_temporary(output);
	return NULL;
}

bool output_is_stdout(const struct output *output)
{
	struct stat own;
	struct stat standard;

	return !fstat(output->fd, &own) && !fstat(STDOUT_FILENO, &standard) &&
	       !S_ISCHR(own.st_mode) && own.st_dev == standard.st_dev &&
	       own.st_ino == standard.st_ino;
}

/* While a signal is blocked, a pipe that nobody reads would hold Sonde for good. */
static size_t write_until_signalled(int fd, const char *data, size_t size)
{
	struct pollfd pipe = { .fd = fd, .events = POLLOUT };
	size_t written = 0;
	sigset_t pending;

	while (written < size) {
		size_t step = MIN(size - written, PIPE_BUF);

		if (poll(&pipe, 1, STALL_MILLISECONDS) > 0) {
			if (file_write_all(fd, data + written, step) < step)
				break;
			written += step;
		} else if (!sigpending(&pending) &&
			   (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM))) {
			errno = EINTR;
			break;
		}
	}
	return written;
}

static size_t write_out(const struct output *output)
{
	const struct buffer *pending = &output->pending;
	struct stat status;
	sigset_t blocked;

	sigprocmask(SIG_BLOCK, NULL, &blocked);
	if (sigismember(&blocked, SIGTERM) && !fstat(output->fd, &status) &&
	    !S_ISREG(status.st_mode))
		return write_until_signalled(output->fd, pending->data, pending->size);
	return file_write_all(output->fd, pending->data, pending->size);
}

static void write_pending(struct output *output)
{
	if (!output->failure) {
		size_t written = write_out(output);

		output->written += written;
		if (written < output->pending.size)
			output->failure = errno;
	}
	output->pending.size = 0;
}

void output_drain(struct output *output)
{
	if (output->pending.size >= DRAIN_SIZE)
		write_pending(output);
}

struct error *output_flush(struct output *output)
{
	write_pending(output);
	return output->failure ? cannot_write(output->failure, output->path) : NULL;
}

struct error *output_truncate(struct output *output)
{
	TRY(output_flush(output));
	if (!ftruncate(output->fd, 0))
		lseek(output->fd, 0, SEEK_SET);
	return NULL;
}
