/*
 * Downsamples a finished timeline until a browser can hold it, and adds notes on the detail that
 * was dropped.
 */
#pragma once

#include "model/timeline/timeline.h"

/* Leaves about `limit` rows of each kind, and as many stack frames. Unused stacks go too. */
void timeline_reduce(struct timeline *timeline, size_t limit);
