/*
 * Sonde's access to rundirs: the folders in /dev/shm, one for each user, in which programs,
 * sessions and drainers find each other. Messages call a rundir the "runtime folder".
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"
#include "common/rundir_lookup.h"

/* The absolute path of the folder that the rundirs are in. */
const char *rundir_parent(void);
/* An O_PATH descriptor for that folder, or -1. */
int rundir_open_parent(void);
/* Opens this user's rundir, which is made if it is missing. */
MUST_CHECK struct error *rundir_open(int *folder);
/* The users whose programs this user may trace, beginning with itself: for root, all users. */
void rundir_list_users(id_vector *users);
/* Opens a user's rundir; -1 unless it exists and is private to that user. */
int rundir_open_of(uint32_t user);

/* Whose sessions this process runs, as seen from that user's rundir. */
static inline enum session_owner rundir_session_owner(uint32_t user)
{
	return user == geteuid() ? OWNED_BY_USER : OWNED_BY_ROOT;
}

/* These two follow no link, and return -1 for an entry that the folder's owner does not own. */
int rundir_open_folder(int above, const char *name);
int rundir_open_file(int folder, const char *name, int access);

/* Appends the names in the folder, sorted. `folder` may be -1. */
void rundir_list(int folder, struct arena *arena, text_vector *names);
/* Whether no program holds the lock of this pool or catalog any more. */
bool rundir_is_abandoned(int fd);
/* Replaces one of this user's files atomically. */
MUST_CHECK struct error *rundir_save(int folder, const char *name, const void *data, size_t size);
