/* Clears the runtime folders of what this user's ended sessions have left in them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Give the ids of the channels that are still there. */
void stale_files_remove(const uint64_t *channels, size_t count);
