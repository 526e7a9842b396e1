/*
 * Protects root from symlink attacks. Only the links and special files of root, this user and the
 * user who ran sudo are trusted. It also tells whether that user may read a file.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* False unless Sonde runs as root under sudo. */
bool trust_sudo_user(uid_t *user, gid_t *group);
bool trust_owner(uid_t owner);
/* Whether the user who ran sudo could open this regular file too. Without sudo it is true. */
bool trust_sudo_user_may_read(int fd);

/*
 * An O_PATH descriptor for a folder that Sonde is to write in, or -1 with errno set. For root,
 * another user's link leads only to that user's own folders, and else fails with EXDEV.
 */
int trust_open_folder(int from, const char *path);
/* The same for the folder that holds `path`. */
int trust_open_parent(const char *path);
/* As error_system(), but it explains that EXDEV. */
MUST_CHECK struct error *trust_error(int number, const char *action, const char *path);
