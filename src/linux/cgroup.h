/* Finds a cgroup's directory, in version 1 or 2 of the hierarchy. */
#pragma once

#include "base/error.h"

#define NO_CGROUP_CONTROLLER                                                                       \
	"that cgroup has no perf_event controller yet; enable any controller above it, as with "   \
	"`echo +pids > cgroup.subtree_control`"

/*
 * A controller is in the version 1 hierarchy that has it, or else in version 2. These return NULL
 * if there is no such hierarchy or process. The caller frees the result.
 */
char *cgroup_mount(const char *controller);
char *cgroup_of(int32_t pid, const char *controller);

/* The rest is about the hierarchy that perf events follow. */

/* Makes *common, which may be NULL, the nearest cgroup that holds the process too. False if it is.
 */
bool cgroup_widen_to(int32_t pid, char **common);
/* `name` is a path below the cgroup mount, as in /proc/PID/cgroup, or the directory's full path. */
MUST_CHECK struct error *cgroup_open(const char *name, int *directory);
/* These take the open directory. */
uint64_t cgroup_id(int directory);
bool cgroup_is_version_1(int directory);
