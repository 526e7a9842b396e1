/* Finds the threads that only waited for work. */
#pragma once

#include "analysis/wall_time.h"
#include "base/map.h"

/* Puts the thread_key() of each in `threads`. */
void idle_threads_find(const struct wall_time *wall_time, struct frame_cache *cache,
		       struct map *threads);
