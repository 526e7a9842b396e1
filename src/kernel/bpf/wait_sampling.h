/*
 * Chooses which waits to record. BPF programs include this too, so it needs no libc.
 *
 * Each CPU has a budget of waits. While it lasts, every wait is recorded. Beyond it a threshold
 * rises until the recorded waits match the budget's rate, and only those that reach the threshold
 * are all recorded. The shorter ones of a thread are laid end to end, and that line is cut into
 * segments of random length. The wait in which a segment ends is recorded, and stands for the whole
 * segment. So a stack's expected weight is its true time, and a thread's total falls short only by
 * the segment that is still open, which is known.
 */
#pragma once

#include <linux/types.h>

/* A CPU earns a nanosecond each nanosecond, saves up two seconds, and pays for each recorded wait.
 */
#define WAIT_SAVINGS 2000000000ULL
#define WAIT_PRICE 1000000ULL
/* While stacks keep coming that were never seen, each wait is worth more than its time. */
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

/* In nanoseconds. A thread takes it before a wait, so that it cannot depend on that wait. */
static inline __u64 wait_budget_threshold(const struct wait_budget *budget, __u64 now)
{
	if (budget->paid_until <= now + WAIT_SAVINGS)
		return 0;
	__u64 steps = (budget->paid_until - now - WAIT_SAVINGS) / WAIT_DEBT_STEP;

	return WAIT_LOWEST_THRESHOLD << (steps < WAIT_DOUBLINGS ? steps : WAIT_DOUBLINGS);
}

/* One thread's short waits of one kind. All zeroes has seen none. */
struct wait_line {
	__u64 open;    /* time that no recorded wait stands for yet */
	__u64 segment; /* its length, from one to two thresholds; 0 until it is drawn */
	__u32 dice;
};

/* Once drawn, it never changes: a wait would otherwise be chosen for coming next, not for its
 * length. */
static inline __u64 wait_line_segment(const struct wait_line *line, __u64 threshold)
{
	return line->segment ? line->segment : threshold + (threshold * line->dice >> 32);
}

/* What a wait of `length` would stand for; 0 if it would not be recorded. */
static inline __u64 wait_line_peek(const struct wait_line *line, __u64 length, __u64 threshold)
{
	__u64 segment = wait_line_segment(line, threshold);

	if (length >= threshold)
		return length;
	return length && line->open + length >= segment ? segment : 0;
}

/* For a wait under the threshold. */
static inline __u64 wait_line_add(struct wait_line *line, __u64 length, __u64 threshold)
{
	const __u32 multiplier = 1664525;
	const __u32 increment = 1013904223;
	__u64 weight = wait_line_peek(line, length, threshold);

	line->open += length - weight;
	if (weight) {
		line->dice = line->dice * multiplier + increment;
		line->segment = 0;
	}
	line->segment = wait_line_segment(line, threshold);
	return weight;
}

/* The two parts of a wait, in nanoseconds. */
struct wait_parts {
	__u64 blocked;
	__u64 runnable;
};

struct wait_lines {
	struct wait_line blocked;
	struct wait_line runnable;
};

/* The wait is to be recorded if either weight is not 0. */
static inline struct wait_parts wait_lines_weigh(struct wait_lines *lines, struct wait_parts length,
						 __u64 threshold)
{
	if (length.blocked >= threshold || length.runnable >= threshold)
		return length;
	return (struct wait_parts){ wait_line_add(&lines->blocked, length.blocked, threshold),
				    wait_line_add(&lines->runnable, length.runnable, threshold) };
}
