/* The runtime folders, in which a user's programs, sessions and drainers find each other. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"
#include "common/runtime_folder.h"

/* The folder that they are in, as a path from the root. */
const char *rundir_parent(void);
/* An O_PATH descriptor for it, or -1. */
int rundir_open_parent(void);
/* This user's, which is made if it is missing. */
MUST_CHECK struct error *rundir_open(int *folder);
/* The users whose programs this one may trace: all for root, and else itself. */
void rundir_list_users(id_vector *users);
/* -1 unless it is there and is that user's alone. */
int rundir_open_of(uint32_t user);

/* What this user is in that user's folder. */
static inline enum author rundir_author_for(uint32_t user)
{
	return user == geteuid() ? BY_OWNER : BY_ROOT;
}

/* The rest follow no link, and refuse what the folder's owner does not own. They give -1 then. */
int rundir_open_folder(int above, const char *name);
int rundir_open_file(int folder, const char *name, int access);

/* Appends the names in it, sorted. `folder` may be -1. */
void rundir_list(int folder, struct arena *arena, text_vector *names);
/* Whether no program holds the lock of this pool or catalog any more. */
bool rundir_is_abandoned(int fd);
/* Replaces one of this user's files at one stroke. */
MUST_CHECK struct error *rundir_save(int folder, const char *name, const void *data, size_t size);
