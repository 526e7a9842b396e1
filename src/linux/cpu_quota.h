/* The CPU quotas of cgroups, and how often they have throttled. */
#pragma once

#include "base/vector.h"

struct throttling {
	const char *cgroup;
	double cpus;	  /* that its quota allows */
	uint64_t periods; /* in which it ran */
	uint64_t throttled_periods;
};

struct cpu_quota {
	char *cgroup;
	char *folder;
	struct throttling first;
};

/* All zeroes has none. */
typedef VECTOR(struct cpu_quota) cpu_quotas;

void cpu_quotas_deinit(cpu_quotas *quotas);

/* Counts from now on for a cgroup and those above it, if they have a quota and are new. */
void cpu_quotas_add(cpu_quotas *quotas, const char *cgroup);
void cpu_quotas_add_process(cpu_quotas *quotas, int32_t pid);
/* The throttling of the cgroup that has had most since it was added; zeroes if none has any. */
struct throttling cpu_quotas_worst(const cpu_quotas *quotas);
