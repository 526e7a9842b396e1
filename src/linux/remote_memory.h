/* Reads a running process's memory without stopping it. What it reads may be changing. */
#pragma once

#include "base/common.h"

#define REMOTE_PAGE_SIZE 4096
#define REMOTE_CACHED_PAGES 32

/* All zeroes reads nothing. */
struct remote_memory {
	int32_t tid;
	int32_t other_tid; /* if not 0, a thread of the same process, for when that one has exited
			    */
	int refusal;	   /* the errno, if this user may not read it */
	uint64_t addresses[REMOTE_CACHED_PAGES]; /* 0 in a free slot */
	uint8_t pages[REMOTE_CACHED_PAGES][REMOTE_PAGE_SIZE];
};

/* Turns to the memory of a thread's process, and forgets all that was read. */
void remote_memory_open(struct remote_memory *memory, int32_t tid);
/* Through the cache. Fails unless all of it is readable. */
bool remote_memory_read(struct remote_memory *memory, uint64_t address, void *into, size_t size);
/* The same with no cache. On failure errno says why. */
bool remote_read(int32_t tid, uint64_t address, void *into, size_t size);
