/* Reads the time-stamp counter (TSC). The tracepoint library includes this too. */
#pragma once

#include <stdint.h>

/* The kernel's clocksource that uses the counter. */
#define CYCLES_CLOCK_SOURCE "tsc"

static inline uint64_t read_cycles(void)
{
	return __builtin_ia32_rdtsc();
}

/* Reads the counter only once all earlier instructions have completed. */
static inline uint64_t read_cycles_in_order(void)
{
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc();
}
