/* Lets a test program spend a known amount of CPU time in a known function. */
#pragma once

#include <time.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, disable_tail_calls))
#else
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline long thread_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* A macro, so that the time is its user's own. */
#define SPIN(milliseconds)                                                                         \
	for (long end_ = thread_microseconds() + 1000L * (milliseconds);                           \
	     thread_microseconds() < end_;)                                                        \
		for (volatile int step_ = 0; step_ < 200000; step_ = step_ + 1)
