/* Breaks an event's period down by a function's callers and callees, or by CPU, process or thread.
 */
#pragma once

#include "analysis/frames.h"
#include "analysis/stack_counts.h"

struct breakdown_row {
	uint64_t key;
	uint64_t period;
	const struct stack_count *last_counted; /* so that a recursive stack counts once */
};

/* Each function fills empty tables, the largest period first. */
typedef INTERN_TABLE(struct breakdown_row) breakdown;

/* The keys are names in `cache`. The callee 0 stands for the function's self time. */
void breakdown_by_calls(const struct stack_counts *stack_counts, uint16_t event,
			struct frame_cache *cache, const char *function, breakdown *callers,
			breakdown *callees);

enum breakdown_key {
	BREAKDOWN_CPU,
	BREAKDOWN_PID,
	BREAKDOWN_TID,
};

/* The keys are 32-bit ids, which are negative if unknown. */
void breakdown_by_id(const struct stack_counts *stack_counts, uint16_t event,
		     enum breakdown_key key, bool hides_idle, breakdown *rows);
