/* How much memory this process has left, under each limit on it. */
#pragma once

#include "trace/system.h"

struct memory_room {
	uint64_t free;	 /* with the page cache that can be reclaimed; UINT64_MAX with no limit */
	uint64_t shared; /* what is in tmpfs under that limit, with any pools; UINT64_MAX if unknown
			  */
};

struct memory_limits {
	struct memory_room machine;
	struct memory_room cgroup; /* the one with least left, of its own and those above it */
	uint64_t cgroup_inode;
	bool has_hidden_cgroup; /* there may be one that cannot be seen from here */
	bool is_stale; /* /proc is out of sight, as after chroot, and these are as last read */
};

/* It has buffers of its own, so one thread at a time may call it. */
struct memory_limits memory_limits_find(void);
