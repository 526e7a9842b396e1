/* File descriptors, mmap(), and safe opening of paths that other users control. */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Closes *fd if it is open, and sets it to -1. Keeps errno. */
void file_close(int *fd);
#define AUTO_CLOSE CLEANUP(file_close)

/* Hands a descriptor over from a variable that would otherwise be closed. */
static inline int file_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* Another descriptor for the same file; -1 for -1. */
int file_duplicate(int fd);
/* Opens the very file that an O_PATH descriptor names. */
int file_reopen(int located, int flags);
/* Where the file is, without links. NULL for one that is nowhere, such as a pipe. Free it. */
char *file_real_path(int fd);

/* As `root`: Sonde's own view of the file system. */
#define OWN_ROOT (-1)

enum link_policy {
	FOLLOW_LINKS,
	REFUSE_FINAL_LINK,
};

/*
 * Opens a regular file for reading, or returns -1 with errno set. Nothing else is ever opened, so
 * a FIFO cannot block Sonde and a device sees no access. With a directory as `root`, no link or
 * ".." leads out of it.
 */
int file_open_regular(int root, const char *path, enum link_policy links);

/* Appends all that is left of `fd`. It fails with EFBIG once there are over `most` bytes. */
bool file_read_rest(int fd, size_t most, struct buffer *contents);
/* Replaces `contents` with a file that the kernel provides, such as one in /proc. */
bool file_read_trusted(int directory, const char *path, struct buffer *contents);
/* Returns how much was written; errno says why if that is less than `size`. */
size_t file_write_all(int fd, const void *data, size_t size);
/* Also true for -1. */
bool file_is_removed(int fd);
/* A file with no name that holds `contents`, or -1. */
int file_from_memory(struct span contents);
/*
 * Maps a whole file privately, or returns an empty span. If someone truncates the file, the lost
 * part reads as zeroes.
 */
struct span file_map(int fd, bool is_writable);
/*
 * Takes the whole pages within `part` of a mapped file out of resident memory. They stay readable,
 * at the cost of a page fault, but whatever was written to a private mapping there is lost.
 */
void file_release_pages(struct span part);
/*
 * Maps the start of a file that another process writes to, or returns NULL. It survives truncation
 * as file_map() does.
 */
void *file_map_shared(int fd, size_t size);
