/*
 * Samples less often where each sample costs too much, and gives those that are taken more weight.
 *
 * A tick's stride depends only on what is known before its stack is copied, and one tick in
 * `stride` is taken. So each stack's expected weight is its true time, even in a thread whose depth
 * changes from tick to tick. The choice goes by a running sum and not by chance, which keeps the
 * total within one stride. The tests include this too, so it needs no libc.
 */
#pragma once

#include <linux/types.h>

/* Copying may take this share of a period. The interrupt and its cache misses come on top. */
#define COPY_PERCENT 2
/* A user who raises the rate accepts a cost that grows with it. In nanoseconds. */
#define LEAST_COPY_ALLOWANCE 20000
#define STRIDE_LIMIT 1024
#define STRIDE_UNIT (1ULL << 32)

/* The cost and the period are in nanoseconds. */
static inline __u64 stride_for_cost(__u64 cost, __u64 period)
{
	__u64 allowance = period / 100 * COPY_PERCENT;
	__u64 stride =
		1 + cost / (allowance > LEAST_COPY_ALLOWANCE ? allowance : LEAST_COPY_ALLOWANCE);

	return stride < STRIDE_LIMIT ? stride : STRIDE_LIMIT;
}

/* From a half-full ring on, the stride doubles with each further twelfth. */
static inline __u64 stride_for_backlog(__u64 backlog, __u64 ring_size)
{
	__u64 twelfths = backlog * 12 / ring_size;

	return twelfths < 6 ? 1 : 2ULL << (twelfths - 6);
}

/* Whether to take this tick. */
static inline int stride_advance(__u64 *phase, __u64 stride)
{
	*phase += STRIDE_UNIT / stride;
	if (*phase < STRIDE_UNIT)
		return 0;
	*phase -= STRIDE_UNIT;
	return 1;
}

/* A moving average of costs. A cost that steal time has inflated moves it only a little. */
static inline __u64 cost_blend(__u64 mean, __u64 cost)
{
	if (!mean)
		return cost;
	return (7 * mean + (cost < 2 * mean ? cost : 2 * mean)) / 8;
}

/*
 * A forecast of a cost that is known only afterwards. The last sample's cost will not do: its
 * stride would skip what follows a deep stack, and give that time to what comes next. So the
 * forecast changes only once in many samples. All zeroes expects no cost.
 */
#define FORECAST_SAMPLES 32

struct cost_forecast {
	__u64 cost;
	__u64 sum;
	__u64 count;
};

static inline void cost_forecast_add(struct cost_forecast *forecast, __u64 cost)
{
	forecast->sum += cost;
	if (++forecast->count >= FORECAST_SAMPLES)
		*forecast = (struct cost_forecast){ .cost = forecast->sum / FORECAST_SAMPLES };
}
