/* Each CPU's time by mode (user, system, idle and so on), as /proc/stat counts it. */
#pragma once

#include "base/vector.h"

enum cpu_state {
	CPU_USER,
	CPU_SYSTEM,
	CPU_IRQ,
	CPU_SOFTIRQ,
	CPU_STEAL,
	CPU_IDLE,
	CPU_STATE_COUNT,
};

struct cpu_usage {
	uint32_t cpu;
	uint64_t ticks[CPU_STATE_COUNT];
};

typedef VECTOR(struct cpu_usage) cpu_usages;
