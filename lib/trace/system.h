/*
 * The library's dealings with the kernel. All are safe in a signal handler, none is a point at
 * which a thread can be cancelled, and none goes through a function that a preload may wrap.
 */
#pragma once

#include <signal.h>

#include "common/numbers.h"
#include "common/runtime_folder.h"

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

/* Their difference, or 0. */
static inline uint64_t excess(uint64_t amount, uint64_t over)
{
	return amount - smaller(amount, over);
}

static inline size_t whole_pages(size_t size)
{
	return (size + SHARED_PAGE - 1) / SHARED_PAGE * SHARED_PAGE;
}

void close_at(const int *fd);
void restore_errno(const int *kept);

/* As much of a file as fits, with a zero after it. */
bool read_text(const char *path, char *text, size_t size);
/* The process's own soft limit. */
uint64_t resource_limit(int resource);

/* How many addresses a table that may grow to `size` should reserve, under the limit on those. */
size_t affordable(size_t size);
/* Addresses with no access yet, so that mlockall() finds nothing to fill. -1 for private ones. */
void *reserve(int fd, size_t size);
/* Makes reserved addresses usable. If this succeeds, touching them raises no SIGBUS. */
bool back(void *start, size_t size);
/* The same for as much of a reservation as is wanted, where `backed` is what it has so far. */
bool back_up_to(void *start, size_t *backed, size_t wanted);

/* Once in each process, since a fork may lead into another time namespace. */
void find_clock_offset(void);
/* The kernel's own CLOCK_MONOTONIC, which is the same for all time namespaces. */
uint64_t monotonic_time(void);
uint64_t thread_cpu_time(void);
void pause_for(uint64_t nanoseconds);

/* Until the block ends, no handler runs in this thread, and so none can fork it. */
#define BLOCK_SIGNALS                                                                              \
	sigset_t unblocked_signals __attribute__((cleanup(signals_restore)));                      \
	signals_block(&unblocked_signals)
void signals_block(sigset_t *earlier);
void signals_restore(const sigset_t *earlier);

/* Signals are blocked while it is held, so a handler never waits for its own thread. */
void lock_take(uint32_t *lock, sigset_t *earlier);
void lock_give(uint32_t *lock, const sigset_t *earlier);
