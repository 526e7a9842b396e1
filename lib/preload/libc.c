/* An LD_PRELOAD helper that traces malloc() and its kin, and calls the program's own allocator. */
#include <errno.h>
#include <malloc.h>
#include <sonde/trace.h>
#include <stdbool.h>
#include <stdlib.h>

#include "preload/next.h"

SONDE_EVENT(lttng_ust_libc, malloc, SONDE_DEBUG_LINE, SONDE_INTEGER(size_t, size),
	    SONDE_HEX(void *, ptr));
SONDE_EVENT(lttng_ust_libc, free, SONDE_DEBUG_LINE, SONDE_HEX(void *, ptr));
SONDE_EVENT(lttng_ust_libc, calloc, SONDE_DEBUG_LINE, SONDE_INTEGER(size_t, nmemb),
	    SONDE_INTEGER(size_t, size), SONDE_HEX(void *, ptr));
SONDE_EVENT(lttng_ust_libc, realloc, SONDE_DEBUG_LINE, SONDE_HEX(uintptr_t, in_ptr),
	    SONDE_INTEGER(size_t, size), SONDE_HEX(void *, ptr));
SONDE_EVENT(lttng_ust_libc, memalign, SONDE_DEBUG_LINE, SONDE_INTEGER(size_t, alignment),
	    SONDE_INTEGER(size_t, size), SONDE_HEX(void *, ptr));
SONDE_EVENT(lttng_ust_libc, posix_memalign, SONDE_DEBUG_LINE, SONDE_HEX(void *, out_ptr),
	    SONDE_INTEGER(size_t, alignment), SONDE_INTEGER(size_t, size),
	    SONDE_INTEGER(int, result));

static struct {
	__typeof__(malloc) *malloc;
	__typeof__(calloc) *calloc;
	__typeof__(realloc) *realloc;
	__typeof__(memalign) *memalign;
	__typeof__(aligned_alloc) *aligned_alloc;
	__typeof__(posix_memalign) *posix_memalign;
	__typeof__(free) *free;
} next;

/*
 * Looks up all the functions at the first call, while the program has one thread: a later dlsym()
 * would free dlerror()'s pending message. False if dlsym() itself is the caller; an old glibc's
 * dlsym() allocates, and survives a failure.
 */
static bool find_allocator(void)
{
	static volatile bool is_searching;

	if (next.free || is_searching)
		return next.free;
	is_searching = true;
	next.malloc = NEXT(malloc);
	next.calloc = NEXT(calloc);
	next.realloc = NEXT(realloc);
	next.memalign = NEXT(memalign);
	next.aligned_alloc = NEXT(aligned_alloc);
	next.posix_memalign = NEXT(posix_memalign);
	next.free = NEXT(free);
	return true;
}

SONDE_EXPORTED void *malloc(size_t size)
{
	void *memory = find_allocator() ? next.malloc(size) : NULL;

	SONDE_TRACE_FOR(CALLER, lttng_ust_libc, malloc, size, memory);
	return memory;
}

/* The event comes first, or another thread's allocation of the same address could precede it. */
SONDE_EXPORTED void free(void *ptr)
{
	SONDE_TRACE_FOR(CALLER, lttng_ust_libc, free, ptr);
	if (find_allocator())
		next.free(ptr);
}

SONDE_EXPORTED void *calloc(size_t nmemb, size_t size)
{
	void *memory = find_allocator() ? next.calloc(nmemb, size) : NULL;

	SONDE_TRACE_FOR(CALLER, lttng_ust_libc, calloc, nmemb, size, memory);
	return memory;
}

SONDE_EXPORTED void *realloc(void *ptr, size_t size)
{
	uintptr_t earlier = (uintptr_t)ptr;
	void *memory = find_allocator() ? next.realloc(ptr, size) : NULL;

	SONDE_TRACE_FOR(CALLER, lttng_ust_libc, realloc, earlier, size, memory);
	return memory;
}

SONDE_EXPORTED void *memalign(size_t alignment, size_t size)
{
	void *memory = find_allocator() ? next.memalign(alignment, size) : NULL;

	SONDE_TRACE_FOR(CALLER, lttng_ust_libc, memalign, alignment, size, memory);
	return memory;
}

SONDE_EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	void *memory = find_allocator() ? next.aligned_alloc(alignment, size) : NULL;

	SONDE_TRACE_FOR(CALLER, lttng_ust_libc, memalign, alignment, size, memory);
	return memory;
}

SONDE_EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	int result = find_allocator() ? next.posix_memalign(memptr, alignment, size) : ENOMEM;

	SONDE_TRACE_FOR(CALLER, lttng_ust_libc, posix_memalign, result ? NULL : *memptr, alignment,
			size, result);
	return result;
}
