/*
 * The memory budget of pools, which leaves the traced program the memory that it needs.
 *
 * All pools together may have a quarter of their file system's room, and the pools of one cgroup a
 * tenth of the cgroup's room. Room is what would be free without pools. Programs work this out
 * among themselves, since a budget matters most when the drainer has stalled or died.
 *
 * Checking the limits takes a dozen system calls. So one check sets a ceiling on the total that the
 * user's programs take. The ceiling holds for a short time, and allows only a part of what is left.
 */
#pragma once

#include "trace/rundir_files.h"

struct budget {
	struct counters *counters; /* of the rundir that the pool is in */
	struct usage *own;	   /* the pool's own account; NULL until the pool exists */
	char rundir[FILE_NAME_SIZE];
	uint64_t device;
	uint64_t room;	      /* of the file system, as last seen */
	uint32_t cgroup_slot; /* follows the process's cgroup only until the pool exists */
	uint64_t ceiling;
	uint64_t step; /* the largest grant, unless more is needed */
	uint64_t expires_at;
	enum loss_cause tightest; /* the limit with least left */
	bool is_spent;
};

bool budget_init(struct budget *budget, const struct rundir *rundir);
void budget_deinit(struct budget *budget);

/* Grants from `needed` to `wanted` bytes, in whole pages; or else returns 0 and sets `cause`. */
size_t budget_take(struct budget *budget, size_t needed, size_t wanted, enum loss_cause *cause);
/* Charges memory that is allocated whatever the budget says. */
void budget_charge(struct budget *budget, size_t size);
/* Returns memory that was granted and is not in use after all. */
void budget_refund(struct budget *budget, size_t size);
