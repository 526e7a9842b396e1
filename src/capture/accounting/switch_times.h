/*
 * Turns PERF_RECORD_SWITCH into the time that each thread spends on a CPU. Without BPF, nothing
 * else tells of a thread that exits between two polls.
 *
 * Rejected: an inherited task-clock with inherit_stat, which reports at each exit. When the kernel
 * swaps a parent's perf context with its child's, it pairs their events by position, and so mixes
 * up their counts, also with another tool's. Preventing that swap restarts the sampling clock in
 * each new thread, which costs samples that perf gets.
 */
#pragma once

#include "capture/event_set.h"

struct cpu_run {
	uint32_t tid;	/* 0 if there is none */
	uint64_t start; /* 0 if that was not reported */
	uint64_t end;
};

struct cpu_switches {
	struct cpu_run current;
	uint64_t scanned; /* the position up to which its ring has been checked for a flood */
	uint64_t burst_start;
	uint32_t burst_size;
};

/* All zeroes, plus the first member, is ready for use. */
struct switch_times {
	const struct event_set *events;
	VECTOR(struct cpu_switches) cpus; /* by number */
	uint64_t complete_since;	  /* no record has been missed since then */
	uint64_t last_record;		  /* the time of the last one taken */
	uint64_t paused_at;		  /* 0 while switches are reported */
	uint64_t next_lookahead;
};

void switch_times_deinit(struct switch_times *times);

/*
 * Takes any record of that CPU's ring, and returns the timeslice that it ends, if any.
 * PERF_RECORD_COMM ends one too.
 */
struct cpu_run switch_times_take_record(struct switch_times *times,
					const struct perf_event_header *header, struct cursor body,
					uint32_t cpu);
/*
 * Disables the switch events if their records come so fast that they would slow the target, or
 * crowd out samples. It reads ahead in the rings, since a flood fills one sooner than Sonde can
 * open a large program's libraries. Call it between records.
 */
void switch_times_look_ahead(struct switch_times *times);
/* Ends a pause, and returns true, if the busiest thread has lately had few enough timeslices. */
bool switch_times_resume(struct switch_times *times, uint64_t most_timeslices, uint64_t elapsed);
/* Whether every timeslice from `time` until the last record has been returned. */
bool switch_times_cover(const struct switch_times *times, uint64_t time);
