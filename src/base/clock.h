/*
 * Sonde's one clock: the kernel's own CLOCK_MONOTONIC, in nanoseconds, by which BPF, perf and
 * ftrace stamp their records. In a time namespace, clock_gettime() differs from it by a constant.
 */
#pragma once

#include <time.h>

#include "base/common.h"

#define MICROSECOND ((uint64_t)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t nanoseconds_of(struct timespec time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline double seconds_of(uint64_t nanoseconds)
{
	return (double)nanoseconds / (double)SECOND;
}

static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return nanoseconds_of(time);
}

/* The time namespace's offset, modulo 2^64. */
extern uint64_t clock_namespace_offset;

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC) - clock_namespace_offset;
}

/* A time of Sonde's clock, for a call that waits until an absolute time of CLOCK_MONOTONIC. */
struct timespec clock_deadline(uint64_t time);
/* The wall clock's nanoseconds since 1970 at a time of Sonde's own clock. */
uint64_t date_of(uint64_t time);
/* By strftime(), in local time. The caller frees it. */
char *format_date(const char *format, uint64_t time) __attribute__((format(strftime, 1, 0)));
