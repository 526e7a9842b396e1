/* Frees the memory of a pool's drained pages, by punching holes in its file. */
#pragma once

#include "base/clock.h"
#include "trace/drainer/pool_reader.h"

/* A page is freed within two intervals. Any sooner, and a steady program would fault it in anew. */
#define RECLAIM_INTERVAL (250 * MILLISECOND)

/* Call it only once the read positions are in the checkpoint. */
void pool_reclaim(struct pool_reader *pool);
/* Deletes a pool and frees its memory, even if its process still maps it. Returns the bytes. */
uint64_t pool_remove(int folder, const char *name);
