/*
 * Shorter function names for views that show each stack's command (perf's comm). Under the commands
 * make and cc1, each `main` needs no binary in its name.
 */
#pragma once

#include "analysis/stack_counts.h"

/*
 * After this call, a frame's name has its binary only if a function of the same name from another
 * binary ran under the same command. Call it before the cache makes its first frame, and for both
 * caches of a comparison.
 */
void frame_cache_rely_on_commands(struct frame_cache *cache,
				  const struct stack_counts *stack_counts);
