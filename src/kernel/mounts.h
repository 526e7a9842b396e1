/* Tells from the mount table alone whether using a path would wait for a server or a daemon. */
#pragma once

#include "base/common.h"

/* Stands for one FUSE or network file system. */
typedef uint64_t remote_mount;
#define LOCAL_MOUNT 0

/*
 * The remote mount that the lookup of `path` passes through, as a task sees it, or LOCAL_MOUNT.
 * With 0 as `tid` that is Sonde's own view. False if the task is gone. Any thread may call it.
 */
bool mounts_find_remote(int32_t tid, const char *path, remote_mount *found);
