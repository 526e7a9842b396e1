/*
 * What a pool may take, so that the program keeps what it needs.
 *
 * All pools together may have a quarter of their file system's room, and those of one cgroup a
 * tenth of its room. Room is what would be free without pools. Programs work this out among
 * themselves, since a budget matters most when the drainer has stalled or died.
 *
 * Checking the limits takes a dozen system calls. So a check gives a ceiling on all that the
 * user's programs take from then on, which holds for a short time, and for a part of what is left.
 */
#pragma once

#include "trace/folder.h"

struct budget {
	struct counters *counters; /* of the folder that the pool is in */
	struct usage *own;	   /* the pool's; NULL until it is there */
	char folder[FILE_NAME_SIZE];
	uint64_t device;
	uint64_t room;	      /* of the file system, as last seen */
	uint32_t cgroup_slot; /* it follows the process only until the pool is there */
	uint64_t ceiling;
	uint64_t step; /* the most that is given at once beyond need */
	uint64_t expires_at;
	enum loss_cause tightest; /* of the limits */
	bool is_spent;
};

bool budget_init(struct budget *budget, const struct folder *folder);
void budget_deinit(struct budget *budget);

/* Gives from `needed` to `wanted` bytes, in whole pages; or else 0 and the cause. */
size_t budget_take(struct budget *budget, size_t needed, size_t wanted, enum loss_cause *cause);
/* For memory that is taken whatever the budget says. */
void budget_charge(struct budget *budget, size_t size);
/* For memory that was taken and is not in use after all. */
void budget_refund(struct budget *budget, size_t size);
