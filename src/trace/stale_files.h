/*
 * Removes the pools, loss counters and links that this user's ended sessions left in the rundirs.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `channels` has the ids of the channels that still exist. */
void stale_files_remove(const uint64_t *channels, size_t count);
