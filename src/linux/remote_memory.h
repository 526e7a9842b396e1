/* The one way to read a running process's memory. It does not stop the process, so that may be
 * changing. */
#pragma once

#include "base/common.h"

#define REMOTE_PAGE_SIZE 4096
#define REMOTE_CACHED_PAGES 32

struct remote_page_cache {
	uint64_t addresses[REMOTE_CACHED_PAGES]; /* 0 in a free slot */
	uint8_t pages[REMOTE_CACHED_PAGES][REMOTE_PAGE_SIZE];
};

/* All zeroes reads nothing. */
struct remote_memory {
	int32_t tid;
	int32_t other_tid; /* if not 0, a thread of the same process, for when `tid` has exited */
	int failure;	   /* the errno of the last read that reached the kernel, or 0 */
	int refusal;	   /* the same, if it says that this user may not read the process */
	struct remote_page_cache *cache; /* NULL if every read must see the present contents */
};

/* Turns to the memory of a thread's process, and empties the cache. */
void remote_memory_open(struct remote_memory *memory, int32_t tid);
/* Fails unless all of it is readable. */
bool remote_memory_read(struct remote_memory *memory, uint64_t address, void *into, size_t size);
