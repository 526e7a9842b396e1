/* Finds a control group's directory. */
#pragma once

#include "base/error.h"

#define NO_CGROUP_CONTROLLER                                                                       \
	"that cgroup has no perf_event controller yet; enable any controller above it, as with "   \
	"`echo +pids > cgroup.subtree_control`"

/* `name` is a path below the cgroup mount, as in /proc/PID/cgroup, or the directory's full path. */
MUST_CHECK struct error *cgroup_open(const char *name, int *directory);
/* These take the open directory. */
uint64_t cgroup_id(int directory);
bool cgroup_is_version_1(int directory);
