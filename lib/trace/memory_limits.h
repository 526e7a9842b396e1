/* Reads how much memory the process has left, on the machine and under its cgroups' limits. */
#pragma once

#include "trace/system.h"

struct memory_room {
	uint64_t free;	 /* with the page cache that can be reclaimed; UINT64_MAX with no limit */
	uint64_t shared; /* the shmem under that limit, pools included; UINT64_MAX if unknown */
};

struct memory_limits {
	struct memory_room machine;
	/* Whichever has least left, of the process's cgroup and its ancestors. */
	struct memory_room cgroup;
	uint64_t cgroup_inode;
	bool has_hidden_cgroup; /* there may be a cgroup that the process cannot see */
	bool is_stale; /* /proc is gone, as after chroot, and the figures are the last ones read */
};

/* Uses static buffers, so one thread at a time may call it. */
struct memory_limits memory_limits_find(void);
