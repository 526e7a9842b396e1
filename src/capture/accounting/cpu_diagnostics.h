/* Says in the profile's facts how the target spent its time, and what the samples miss of it. */
#pragma once

#include "capture/accounting/cpu_account.h"
#include "capture/event_set.h"
#include "linux/cpu_quota.h"

/* For the first [not sampled] row of a capture that has no end. */
void cpu_diagnostics_add_shortfall(const struct cpu_account *account,
				   const struct event_set *events);
/* The same, for a stretch in which the target may have lacked a CPU. */
void cpu_diagnostics_add_starvation(struct profile *profile, struct sched_times gain,
				    uint64_t elapsed, const cpu_quotas *quotas);
/* Once the account is settled. `knows_run_delay` is whether the kernel reports that at all. */
void cpu_diagnostics_add_all(const struct cpu_account *account, const struct event_set *events,
			     const cpu_quotas *quotas, bool knows_run_delay);
