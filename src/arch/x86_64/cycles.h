/* The CPU's own counter of time. The tracepoint library includes this too. */
#pragma once

#include <stdint.h>

/* The kernel's name for it, as a source of its clocks. */
#define CYCLES_CLOCK_SOURCE "tsc"

static inline uint64_t read_cycles(void)
{
	return __builtin_ia32_rdtsc();
}

/* Only once all earlier instructions are done. */
static inline uint64_t read_cycles_in_order(void)
{
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc();
}
