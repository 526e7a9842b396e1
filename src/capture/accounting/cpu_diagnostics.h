/*
 * Explains a profile's CPU time to the user, as remarks in its metadata: what the samples miss and
 * why, and whether the target was idle, starved of CPUs or throttled by a cgroup's quota.
 */
#pragma once

#include "capture/accounting/cpu_account.h"
#include "capture/event_set.h"
#include "linux/cpu_quota.h"

/* For the first [not sampled] row of a capture that has no end. */
void cpu_diagnostics_add_shortfall(const struct cpu_account *account,
				   const struct event_set *events);
/*
 * For an interval of a capture that has no end: says so if the target was throttled or starved of
 * CPUs.
 */
void cpu_diagnostics_add_starvation(struct profile *profile, struct sched_times gain,
				    uint64_t elapsed, const cpu_quotas *quotas);
/* Once the account is settled. `knows_run_delay` is whether the kernel reports that at all. */
void cpu_diagnostics_add_all(const struct cpu_account *account, const struct event_set *events,
			     const cpu_quotas *quotas, bool knows_run_delay);
