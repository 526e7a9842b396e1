/*
 * Finds or makes a user's rundir, in the same way for programs and for Sonde. All of these
 * functions are safe in a signal handler.
 *
 * Anyone may take a name in /dev/shm, so a rundir is recognized by its owner and mode, not by its
 * name. The name is sonde-UID, or else the first of sonde-UID.1, sonde-UID.2 and so on that was
 * free. The same rule finds the rundir from inside a user namespace, where the uid differs.
 */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol.h"

#define FILE_NAME_SIZE 64

/* Unlike openat(), this is no cancellation point, and no preloaded library wraps it. */
static inline int open_at(int folder, const char *name, int flags)
{
	return (int)syscall(SYS_openat, folder, name, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
			    0600);
}

/* Makes `chosen`, or else the default, an absolute path. Gives "" if the path is too long. */
void rundir_parent_resolve(const char *chosen, char parent[LONGEST_PARENT]);

typedef void (*entry_visitor)(void *context, const char *name, const struct stat *status);
/*
 * Visits each entry whose name has the prefix and fits FILE_NAME_SIZE. `folder` may be an O_PATH.
 */
void folder_each_entry(int folder, const char *prefix, entry_visitor visit, void *context);

bool is_rundir(const char *name, const struct stat *status);
/* These return the rundir's descriptor and fill in its name; or return -1 and set errno. */
int rundir_find(int parent, uint32_t user, char name[FILE_NAME_SIZE]);
int rundir_find_or_make(int parent, char name[FILE_NAME_SIZE]);
