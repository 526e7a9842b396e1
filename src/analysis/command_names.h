/* A view that shows each stack's command need not say that one `main` is make's and one cc1's. */
#pragma once

#include "analysis/stack_counts.h"

/*
 * From then on, a frame's name has its binary only if a namesake from another binary ran under the
 * same command. Call it before the first frame is made, and for both caches of a comparison.
 */
void frame_cache_rely_on_commands(struct frame_cache *cache,
				  const struct stack_counts *stack_counts);
