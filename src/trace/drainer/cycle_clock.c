#include "trace/drainer/cycle_clock.h"

#include <string.h>

#include "arch/x86_64/cycles.h"
#include "base/clock.h"
#include "base/file.h"

#define SAMPLE_TRIES 4
#define MOST_POINTS 65536

bool cycle_clock_is_trusted(void)
{
	LOCAL_BUFFER(source);

	return file_read_trusted(AT_FDCWD,
				 "/sys/devices/system/clocksource/clocksource0/current_clocksource",
				 &source) &&
	       !strcmp(buffer_text(&source), CYCLES_CLOCK_SOURCE "\n");
}

/* Keeps the quickest of several tries, which was not interrupted. */
struct clock_point cycle_clock_sample(void)
{
	struct clock_point best = { 0 };
	uint64_t shortest = UINT64_MAX;

	for (int i = 0; i < SAMPLE_TRIES; i++) {
		uint64_t before = read_cycles_in_order();
		uint64_t time = clock_now();
		uint64_t length = read_cycles_in_order() - before;

		if (length < shortest) {
			shortest = length;
			best = (struct clock_point){ before + length / 2, time };
		}
	}
	return best;
}

void cycle_clock_deinit(struct cycle_clock *clock)
{
	vector_deinit(&clock->points);
}

void cycle_clock_add(struct cycle_clock *clock, struct clock_point point)
{
	/* The counter may start again after a suspend. */
	if (clock->points.count && point.cycles <= vector_last(&clock->points).cycles)
		clock->points.count = clock->last_used.length = 0;
	if (clock->points.count == MOST_POINTS) {
		clock->points.count = MOST_POINTS / 2 + 1;
		memmove(clock->points.items + 1, clock->points.items + MOST_POINTS / 2,
			MOST_POINTS / 2 * sizeof(point));
	}
	vector_push(&clock->points, point);
}

uint64_t cycle_clock_search(struct cycle_clock *clock, uint64_t cycles)
{
	size_t above = vector_upper_bound(&clock->points, cycles);

	if (!above || above == clock->points.count)
		return clock->points.items[above ? above - 1 : 0].time;
	struct clock_point start = clock->points.items[above - 1];
	struct clock_point end = clock->points.items[above];
	uint64_t length = end.cycles - start.cycles;

	clock->last_used = (struct clock_segment){
		start, length,
		(uint64_t)(((__uint128_t)(end.time - start.time) << RATE_FRACTION_BITS) / length)
	};
	return clock_segment_time(clock->last_used, cycles);
}
