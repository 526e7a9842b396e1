/*
 * Tracks which tasks belong to the target, and polls the CPU time that they are charged: with a BPF
 * task iterator, or else from /proc.
 */
#pragma once

#include "capture/accounting/polled_usage.h"
#include "capture/target/target_probes.h"
#include "linux/cpu_quota.h"

/* All zeroes, plus the first two members, is idle. */
struct target_monitor {
	struct event_set *events;
	struct tasks *tasks;
	struct cpu_account account;
	/* At most one of these two is not NULL. */
	struct target_probes *probes;
	struct polled_usage *polled;
	/* At the last adoption: */
	uint64_t lost_records;
	id_vector refused;
	/* Of the interval that is being checked for starvation and throttling: */
	uint64_t interval_start;
	struct sched_times charged_before;
	cpu_quotas quotas;
	uint64_t next_poll;
	bool is_counting;
	bool is_endless;
};

/* Call it before its sampler is destroyed. */
void target_monitor_deinit(struct target_monitor *monitor);

/* Has BPF mark the target's tasks. The error's message can follow "because". */
MUST_CHECK struct error *target_monitor_mark(struct target_monitor *monitor,
					     struct sampler *sampler);
/* From now on, CPU time counts. The target's processes must have been scanned. */
void target_monitor_start(struct target_monitor *monitor);
/* From the sampler's rings. */
void target_monitor_take(struct target_monitor *monitor, const struct target_record *record);
/*
 * Call it after each draining. It tracks again the processes whose events the kernel ended at a
 * setuid exec.
 */
void target_monitor_reattach(struct target_monitor *monitor);

/*
 * Without BPF, takes in a user's processes that did not join by a fork. Call it just after a
 * draining, with all that perf's rings have lost so far.
 */
void target_monitor_adopt(struct target_monitor *monitor, uint64_t lost_records);

/* Reads the CPU time so far, and which CPUs the target may use. */
void target_monitor_poll(struct target_monitor *monitor);
/*
 * These write the [not sampled] rows. Call one after a poll and then a drain; the second is for the
 * last time.
 */
void target_monitor_settle(struct target_monitor *monitor);
void target_monitor_conclude(struct target_monitor *monitor);
/* After target_monitor_conclude(), opens a new account. */
void target_monitor_restart(struct target_monitor *monitor);
