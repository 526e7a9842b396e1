/*
 * Tells whether a path is on a FUSE or network mount, without touching it: such a mount may hang.
 */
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
/* This knows FUSE and NFS alone, but also once `umount -l` has taken them out of every table. */
remote_mount mounts_by_device(uint64_t device);
/* The same for the first of those that a path leads to, through any links. `root` may be OWN_ROOT.
 */
remote_mount mounts_by_walking(int root, const char *path);
