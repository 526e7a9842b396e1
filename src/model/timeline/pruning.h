/* Drops the stacks that no row of a timeline uses, and the lightest if there are too many. */
#pragma once

#include "model/timeline/timeline.h"

#define PRUNED_FRAME_NAME "[left out]"

struct pruning {
	size_t used;
	size_t kept;
};

/*
 * The stacks get new ids in preorder, so that all that a stack calls follows it in one range.
 * Those of slices are all kept.
 */
struct pruning timeline_prune(struct timeline *timeline, size_t limit);
