/* Gives the pages of a pool that have been drained back to the kernel. */
#pragma once

#include "base/clock.h"
#include "trace/drainer/pool_reader.h"

/* A page goes back within two of these. Sooner, and a steady program would fault it in anew. */
#define RECLAIM_INTERVAL (250 * MILLISECOND)

/* Only once what has been read is in the checkpoint. */
void pool_reclaim(struct pool_reader *pool);
/* Deletes it and frees its memory, even if its process still has it mapped. Gives how much. */
uint64_t pool_remove(int folder, const char *name);
