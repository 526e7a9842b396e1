/*
 * Chooses which waits (off-CPU intervals) to record: a token bucket limits the rate, and stratified
 * sampling by time keeps the weights unbiased. BPF programs include this too, so it needs no libc.
 *
 * Each CPU has a budget. While that lasts, every wait is recorded. Beyond it, a threshold on a
 * wait's length rises until the recorded waits match the budget's rate. Every wait that reaches the
 * threshold is still recorded. A thread's shorter waits are laid end to end, and cut into segments
 * as long as the threshold. Each segment has one random point. The wait that covers the point is
 * recorded, with the whole segment as its weight. So a stack's expected weight is its true time,
 * however brief its thread, and a thread's total is off by less than a segment.
 */
#pragma once

#include <linux/types.h>

/*
 * The token bucket: a CPU earns a nanosecond each nanosecond, saves up to two seconds, and pays
 * WAIT_PRICE for each recorded wait.
 */
#define WAIT_SAVINGS 2000000000ULL
#define WAIT_PRICE 1000000ULL
/* The lower price while new stacks keep appearing, when a wait tells more than its length. */
#define WAIT_PRICE_WHEN_NEW (WAIT_PRICE / 32)
/* From 16 microseconds, the threshold doubles with each step of debt, to 131 milliseconds. */
#define WAIT_LOWEST_THRESHOLD 16000ULL
#define WAIT_DEBT_STEP (16 * WAIT_PRICE)
#define WAIT_DOUBLINGS 13

/* All zeroes is a full budget. */
struct wait_budget {
	__u64 paid_until; /* on a clock that is ahead by the savings */
};

static inline void wait_budget_spend(struct wait_budget *budget, __u64 now, __u64 price)
{
	budget->paid_until = (budget->paid_until > now ? budget->paid_until : now) + price;
}

/*
 * In nanoseconds. A thread fixes its threshold before a wait, so that the wait's own length cannot
 * bias it.
 */
static inline __u64 wait_budget_threshold(const struct wait_budget *budget, __u64 now)
{
	if (budget->paid_until <= now + WAIT_SAVINGS)
		return 0;
	__u64 steps = (budget->paid_until - now - WAIT_SAVINGS) / WAIT_DEBT_STEP;

	return WAIT_LOWEST_THRESHOLD << (steps < WAIT_DOUBLINGS ? steps : WAIT_DOUBLINGS);
}

/* Samples one thread's short waits of one kind. Start it as zeroes, with a random `seed`. */
struct wait_sampler {
	__u64 segment; /* its length, which stays though the threshold changes */
	__u64 position;
	__u64 point;
	__u32 seed;
};

/* Lays down as much of *length as fits in one segment, and returns the weight that it earns. */
static inline __u64 wait_sampler_advance(struct wait_sampler *sampler, __u64 *length,
					 __u64 threshold)
{
	const __u32 multiplier = 1664525;
	const __u32 increment = 1013904223;

	if (sampler->position >= sampler->segment) {
		sampler->seed = sampler->seed * multiplier + increment;
		sampler->segment = threshold;
		sampler->position = 0;
		sampler->point = threshold * sampler->seed >> 32;
	}
	__u64 from = sampler->position;
	__u64 step = sampler->segment - from < *length ? sampler->segment - from : *length;

	sampler->position += step;
	*length -= step;
	return sampler->point - from < step ? sampler->segment : 0;
}

/* Returns the wait's weight; 0 if it is not to be recorded. */
static inline __u64 wait_sampler_add(struct wait_sampler *sampler, __u64 length, __u64 threshold)
{
	if (length >= threshold || !length)
		return length;
	__u64 weight = wait_sampler_advance(sampler, &length, threshold);

	return length ? weight + wait_sampler_advance(sampler, &length, threshold) : weight;
}

static inline __u64 wait_sampler_peek(const struct wait_sampler *sampler, __u64 length,
				      __u64 threshold)
{
	struct wait_sampler copy = *sampler;

	return wait_sampler_add(&copy, length, threshold);
}

/* The two parts of a wait, in nanoseconds. */
struct wait_parts {
	__u64 blocked;
	__u64 runnable;
};

struct wait_samplers {
	struct wait_sampler blocked;
	struct wait_sampler runnable;
};

/* The wait is to be recorded if either weight is not 0. */
static inline struct wait_parts wait_samplers_weigh(struct wait_samplers *samplers,
						    struct wait_parts length, __u64 threshold)
{
	if (length.blocked >= threshold || length.runnable >= threshold)
		return length;
	return (struct wait_parts){ wait_sampler_add(&samplers->blocked, length.blocked, threshold),
				    wait_sampler_add(&samplers->runnable, length.runnable,
						     threshold) };
}
