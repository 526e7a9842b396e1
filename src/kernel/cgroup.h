/* Finds a control group's directory. */
#pragma once

#include "base/error.h"

/* `name` is a path below the cgroup mount, as in /proc/PID/cgroup, or the directory's full path. */
MUST_CHECK struct error *cgroup_open(const char *name, int *directory);
