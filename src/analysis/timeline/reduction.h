/* Makes a finished timeline small enough for a browser, and says in it what was given up. */
#pragma once

#include "model/timeline.h"

/* Leaves about `limit` rows of each kind, and as many stack frames. Unused stacks go too. */
void timeline_reduce(struct timeline *timeline, size_t limit);
