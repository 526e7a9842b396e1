/*
 * Converts the CPU's cycle counter (the TSC) to CLOCK_MONOTONIC.
 *
 * NTP changes that clock's rate, so the two are sampled together again and again, and a time is
 * interpolated between the samples on either side of it. That keeps the order of events.
 */
#pragma once

#include "base/vector.h"

#define RATE_FRACTION_BITS 32

struct clock_point {
	uint64_t cycles;
	uint64_t time;
};

/* The line from one point to the next. `length` is in cycles, and `rate` is in fixed point. */
struct clock_segment {
	struct clock_point start;
	uint64_t length;
	uint64_t rate;
};

struct cycle_clock {
	VECTOR(struct clock_point) points;
	struct clock_segment last_used;
};

/* Whether the counter is the kernel's clock source, and so agrees between CPUs. */
bool cycle_clock_is_trusted(void);
struct clock_point cycle_clock_sample(void);

/* A zeroed clock is empty. Add a point after reading events and before converting their times. */
void cycle_clock_add(struct cycle_clock *clock, struct clock_point point);
void cycle_clock_deinit(struct cycle_clock *clock);
uint64_t cycle_clock_search(struct cycle_clock *clock, uint64_t cycles);

static inline bool clock_segment_covers(struct clock_segment segment, uint64_t cycles)
{
	return cycles - segment.start.cycles < segment.length;
}

static inline uint64_t clock_segment_time(struct clock_segment segment, uint64_t cycles)
{
	return segment.start.time +
	       (uint64_t)((__uint128_t)(cycles - segment.start.cycles) * segment.rate >>
			  RATE_FRACTION_BITS);
}

static inline uint64_t cycle_clock_time(struct cycle_clock *clock, uint64_t cycles)
{
	return clock_segment_covers(clock->last_used, cycles)
		       ? clock_segment_time(clock->last_used, cycles)
		       : cycle_clock_search(clock, cycles);
}
