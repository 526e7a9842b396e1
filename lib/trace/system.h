/*
 * The library's wrappers of system calls: files, memory, clocks, signals and locks. All are safe in
 * a signal handler, none is a cancellation point, and none calls a function that a preloaded
 * library may wrap.
 */
#pragma once

#include <signal.h>

#include "common/numbers.h"
#include "common/rundir_lookup.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define AUTO_CLOSE __attribute__((cleanup(close_at)))
/* Puts errno back when the block ends. */
#define KEEP_ERRNO const int kept_errno __attribute__((cleanup(restore_errno), unused)) = errno
#define NANOSECONDS_A_SECOND 1000000000

static inline uint64_t smaller(uint64_t left, uint64_t right)
{
	return left < right ? left : right;
}

static inline uint64_t larger(uint64_t left, uint64_t right)
{
	return left > right ? left : right;
}

/* amount - over, or 0 if that is negative. */
static inline uint64_t saturating_subtract(uint64_t amount, uint64_t over)
{
	return amount - smaller(amount, over);
}

static inline size_t whole_pages(size_t size)
{
	return (size + SHARED_PAGE - 1) / SHARED_PAGE * SHARED_PAGE;
}

void close_at(const int *fd);
void restore_errno(const int *kept);

/* Reads as much of a file as fits, and adds a zero byte. */
bool read_text(const char *path, char *text, size_t size);
/* The process's own soft limit. */
uint64_t resource_limit(int resource);

/* How much address space a table that may grow to `size` should reserve, under RLIMIT_AS. */
size_t reservable_size(size_t size);
/* Maps PROT_NONE, so that mlockall() finds nothing to fill. With fd -1 the mapping is anonymous. */
void *reserve(int fd, size_t size);
/* Makes reserved addresses writable and faults them in. If this succeeds, they raise no SIGBUS. */
bool populate(void *start, size_t size);
/* The same for a reservation's first `wanted` bytes, of which `backed` are populated so far. */
bool populate_up_to(void *start, size_t *backed, size_t wanted);

/* Reads the time namespace's offset. Call it in each process: a fork may change the namespace. */
void find_clock_offset(void);
/* The kernel's own CLOCK_MONOTONIC, which is the same for all time namespaces. */
uint64_t monotonic_time(void);
uint64_t thread_cpu_time(void);
void pause_for(uint64_t nanoseconds);

/* Until the C block ends, no signal handler runs in this thread, and so none can fork it. */
#define BLOCK_SIGNALS                                                                              \
	sigset_t unblocked_signals __attribute__((cleanup(signals_restore)));                      \
	signals_block(&unblocked_signals)
void signals_block(sigset_t *earlier);
void signals_restore(const sigset_t *earlier);

/*
 * A futex lock. Signals are blocked while it is held, so a handler never waits for its own thread.
 */
void lock_acquire(uint32_t *lock, sigset_t *earlier);
void lock_release(uint32_t *lock, const sigset_t *earlier);
