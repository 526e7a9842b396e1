/* Finds the threads that `--hide-idle` hides: those that did little but wait for work. */
#pragma once

#include "analysis/off_cpu/wall_time.h"
#include "base/map.h"

/* Puts each idle thread's thread_key() in `threads`. */
void idle_threads_find(const struct wall_time *wall_time, struct frame_cache *cache,
		       struct map *threads);
