/*
 * The library's dealings with the kernel. All are safe in a signal handler, none is a point at
 * which a thread can be cancelled, and none goes through a function that a preload may wrap.
 */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define AUTO_CLOSE __attribute__((cleanup(close_at)))
/* Puts errno back when the block ends. */
#define KEEP_ERRNO const int kept_errno __attribute__((cleanup(restore_errno), unused)) = errno
#define NANOSECONDS_A_SECOND 1000000000

void close_at(const int *fd);
void restore_errno(const int *kept);

static inline int open_at(int folder, const char *name, int flags)
{
	return (int)syscall(SYS_openat, folder, name, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
			    0600);
}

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
void pause_for(uint64_t nanoseconds);
/* Appends the number in that base, and returns the new end, where it has put a zero. */
char *put_number(char *at, uint64_t number, unsigned base);

/* Signals are blocked while it is held, so a handler never waits for its own thread. */
void lock_take(uint32_t *lock, sigset_t *earlier);
void lock_give(uint32_t *lock, const sigset_t *earlier);
