/* How much memory this process has left, under each limit on it. */
#pragma once

#include "trace/system.h"

struct memory_room {
	uint64_t free;	 /* with the page cache that can be reclaimed; UINT64_MAX with no limit */
	uint64_t shared; /* what is in tmpfs under that limit, which includes any pools */
};

struct memory_limits {
	struct memory_room machine;
	struct memory_room cgroup; /* the one with least left, of its own and those above it */
	uint64_t cgroup_inode;
	bool has_hidden_cgroup; /* there may be one that cannot be seen from here */
};

/* False if /proc cannot be read now. It has buffers of its own, so one thread at a time. */
bool memory_limits_read(struct memory_limits *limits);
