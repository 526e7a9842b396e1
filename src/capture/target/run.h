/* One run of a target: its command, if it has one, and the ways in which the run can end. */
#pragma once

#include "base/arena.h"
#include "base/signals.h"
#include "capture/target/child.h"
#include "capture/target/target.h"

enum run_purpose {
	RUN_TO_COUNT,
	RUN_TO_SAMPLE, /* so a runtime may be asked to name its code */
};

struct run {
	const struct target *target;
	struct signals *signals;
	struct child child;
	struct arena words;
	uint64_t deadline;
	uint64_t next_exit_check;
	bool was_stopped; /* by a signal or the duration, not by the target */
};

/* Borrows both. The command is held until run_begin(). Call run_deinit() even after a failure. */
MUST_CHECK struct error *run_init(struct run *run, const struct target *target,
				  struct signals *signals, enum child_streams streams,
				  enum run_purpose purpose);
void run_deinit(struct run *run);

/* The held command if that is the target itself, or else 0. */
int run_subject(const struct run *run);
/* `duration` may be 0, for no limit. */
MUST_CHECK struct error *run_begin(struct run *run, uint64_t duration);
bool run_is_over(struct run *run);
/* Sleeps until the run may be over, or until `time`. */
void run_sleep(struct run *run, uint64_t time);

/* Ends a command that still runs. */
void run_end(struct run *run);
/* Waits for a profiled command instead: Sonde's own failure is no reason to disturb it. */
void run_outlast(struct run *run);
/* The command's status, if it ended by itself or could not be run; else 0. */
int run_status(const struct run *run);
