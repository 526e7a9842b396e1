#include "base/file.h"

#include <errno.h>
#include <limits.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

#define READ_SIZE (64 * KIB)

void file_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

int file_duplicate(int fd)
{
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

int file_reopen(int located, int flags)
{
	AUTO_FREE char *same_file = string_format("/proc/self/fd/%d", located);

	return open(same_file, flags | O_NOCTTY | O_CLOEXEC);
}

char *file_real_path(int fd)
{
	AUTO_FREE char *link = string_format("/proc/self/fd/%d", fd);
	char path[PATH_MAX] = "";

	return readlink(link, path, sizeof(path) - 1) > 0 && *path == '/' ? string_copy(path)
									  : NULL;
}

/* For kernels without openat2: stays inside `root` by following no link and no "..". */
static int locate_stepwise(int root, const char *path)
{
	AUTO_FREE char *copy = string_copy(path);
	AUTO_CLOSE int current = file_duplicate(root);
	char *rest = NULL;

	for (char *name = strtok_r(copy, "/", &rest); name && current >= 0;
	     name = strtok_r(NULL, "/", &rest)) {
		if (!strcmp(name, "..")) {
			errno = EXDEV;
			return -1;
		}
		int next = openat(current, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

		file_close(&current);
		current = next;
	}
	return file_take(&current);
}

/* An O_PATH descriptor: it names the file without opening it. */
static int locate(int root, const char *path, enum link_policy links)
{
	int flags = O_PATH | O_CLOEXEC | (links == REFUSE_FINAL_LINK ? O_NOFOLLOW : 0);
	struct open_how how = {
		.flags = (uint64_t)flags,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	if (root == OWN_ROOT)
		return open(path, flags);
	int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	/* Some sandboxes answer EPERM to calls that they do not know. */
	if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		return locate_stepwise(root, path);
	return fd;
}

int file_open_regular(int root, const char *path, enum link_policy links)
{
	AUTO_CLOSE int located = locate(root, path, links);
	struct stat status;

	if (located < 0 || fstat(located, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISLNK(status.st_mode) ? ELOOP : EINVAL;
		return -1;
	}
	/* O_NONBLOCK: do not wait for another process's lease to be broken. */
	return file_reopen(located, O_RDONLY | O_NONBLOCK);
}

bool file_read_rest(int fd, size_t most, struct buffer *contents)
{
	while (contents->size <= most) {
		ssize_t count = read(fd, buffer_room(contents, READ_SIZE), READ_SIZE);

		if (count == 0)
			return true;
		if (count < 0 && errno != EINTR)
			return false;
		contents->size += (size_t)MAX(count, 0);
	}
	errno = EFBIG;
	return false;
}

bool file_read_trusted(int directory, const char *path, struct buffer *contents)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);

	contents->size = 0;
	return fd >= 0 && file_read_rest(fd, SIZE_MAX, contents);
}

size_t file_write_all(int fd, const void *data, size_t size)
{
	size_t written = 0;

	while (written < size) {
		ssize_t count = write(fd, (const char *)data + written, size - written);

		if (count < 0 && errno != EINTR)
			break;
		written += (size_t)MAX(count, 0);
	}
	return written;
}

bool file_is_removed(int fd)
{
	struct stat status;

	return fstat(fd, &status) || !status.st_nlink;
}

int file_from_memory(struct span contents)
{
	AUTO_CLOSE int fd = memfd_create("sonde", MFD_CLOEXEC);

	if (fd < 0 || file_write_all(fd, contents.data, contents.size) != contents.size)
		return -1;
	return file_take(&fd);
}

/* Reading past the end of a mapped file raises SIGBUS. Every parser takes zeroes for damage. */
static void replace_lost_page(int number, siginfo_t *fault, void *context)
{
	size_t page_size = (size_t)getpagesize(); /* NOLINT(bugprone-signal-handler) */
	char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_size;

	(void)context;
	if (fault->si_code != BUS_ADRERR ||
	    mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) == MAP_FAILED) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

static void guard_mappings(void)
{
	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO },
		  NULL);
}

void *file_map_shared(int fd, size_t size)
{
	guard_mappings();
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

struct span file_map(int fd, bool is_writable)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return (struct span){ 0 };
	guard_mappings();
	void *image = mmap(NULL, (size_t)status.st_size, PROT_READ | (is_writable ? PROT_WRITE : 0),
			   MAP_PRIVATE | MAP_NORESERVE, fd, 0);

	return image == MAP_FAILED ? (struct span){ 0 }
				   : (struct span){ image, (size_t)status.st_size };
}

void file_release_pages(struct span part)
{
	size_t page_size = (size_t)getpagesize();
	size_t skipped = -(uintptr_t)part.data % page_size;

	if (part.size >= skipped + page_size)
		madvise((void *)(part.data + skipped),
			(part.size - skipped) / page_size * page_size, MADV_DONTNEED);
}
