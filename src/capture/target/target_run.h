/*
 * The lifetime of a target: starts its command, if it has one, and tells when the target has
 * exited, the duration is over or a signal asks to stop.
 */
#pragma once

#include "base/arena.h"
#include "base/signals.h"
#include "capture/target/child.h"
#include "capture/target/target.h"

enum target_run_purpose {
	RUN_TO_COUNT,
	RUN_TO_SAMPLE, /* so a JIT may be asked to write a perf map */
};

struct target_run {
	const struct target *target;
	struct signals *signals;
	struct child child;
	struct arena words;
	uint64_t deadline;
	uint64_t next_exit_check;
	bool was_stopped; /* by a signal or the duration, not by the target */
};

/* Borrows both. The command is held until target_run_begin(). Call target_run_deinit() even after a
 * failure. */
MUST_CHECK struct error *target_run_init(struct target_run *run, const struct target *target,
					 struct signals *signals, enum child_streams streams,
					 enum target_run_purpose purpose);
void target_run_deinit(struct target_run *run);

/* The pid of the held command if that is the target itself, or else 0. */
int target_run_child_pid(const struct target_run *run);
/* `duration` may be 0, for no limit. */
MUST_CHECK struct error *target_run_begin(struct target_run *run, uint64_t duration);
bool target_run_is_over(struct target_run *run);
/* Sleeps until the run may be over, or until `time`. */
void target_run_sleep(struct target_run *run, uint64_t time);

/* Ends a command that still runs. */
void target_run_end(struct target_run *run);
/* Waits for a profiled command instead: Sonde's own failure is no reason to disturb it. */
void target_run_await_command(struct target_run *run);
/* The command's status, if it ended by itself or could not be run; else 0. */
int target_run_status(const struct target_run *run);
