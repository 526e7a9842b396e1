/*
 * Groups the stacks under a report's entry into a tree of callers or callees, one level at a time.
 *
 * The tree is never built. The branches are sorted by their next name, and the caller follows only
 * the groups that are large enough to show. So the work is bounded by what gets printed.
 */
#pragma once

#include "analysis/frames.h"

/* One stack's path through the tree: `length` names, `stride` apart. */
struct branch {
	const string_id *next;
	ptrdiff_t stride;
	size_t length;
	uint64_t weight;
	uint64_t samples;
};

static inline string_id branch_name_at(const struct branch *branch, size_t place)
{
	return branch->next[(ptrdiff_t)place * branch->stride];
}

/* Adjacent branches that have a name, or a whole path, in common; and their sums. */
struct branch_group {
	struct branch *branches;
	size_t count;
	uint64_t weight;
	uint64_t samples;
	const char *name;
};

typedef VECTOR(struct branch_group) branch_groups;

/* Which groups are kept. */
struct branch_cutoff {
	uint64_t total;
	double least_percent; /* of `total` */
	uint64_t most_groups; /* 0 for no limit */
};

/* Both reorder the parent's branches, and replace `groups`, the heaviest first. */

/* Groups by the next name, and steps each branch past that name. */
void branches_split(struct branch_group parent, const struct frame_cache *cache,
		    struct branch_cutoff cutoff, branch_groups *groups);
/* Groups by the whole remaining path. These groups have no name. */
void branches_merge_paths(struct branch_group parent, struct branch_cutoff cutoff,
			  branch_groups *groups);
