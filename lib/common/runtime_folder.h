/*
 * How programs and Sonde come to the same runtime folder. All of it is safe in a signal handler.
 *
 * Anyone may take a name in /dev/shm, so a folder is a user's by its owner and mode, not by its
 * name. That is sonde-UID, or else the first of sonde-UID.1, sonde-UID.2 and so on that was free.
 * The same rule finds a user's folder from inside a user namespace, where the number is another.
 */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol.h"

#define FILE_NAME_SIZE 64

/* Unlike openat(), it is no point at which a thread can be cancelled, and no preload wraps it. */
static inline int open_at(int folder, const char *name, int flags)
{
	return (int)syscall(SYS_openat, folder, name, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
			    0600);
}

/* Makes it a path from the root. It is "" if that is too long. */
void runtime_parent_resolve(const char *chosen, char parent[LONGEST_PARENT]);

typedef void (*entry_visitor)(void *context, const char *name, const struct stat *status);
/* Each entry whose name has the prefix and fits FILE_NAME_SIZE. `folder` may be an O_PATH. */
void folder_each_entry(int folder, const char *prefix, entry_visitor visit, void *context);

bool is_runtime_folder(const char *name, const struct stat *status);
/* These give its descriptor and its name; or -1, with errno. */
int runtime_folder_find(int parent, uint32_t user, char name[FILE_NAME_SIZE]);
int runtime_folder_find_or_make(int parent, char name[FILE_NAME_SIZE]);
