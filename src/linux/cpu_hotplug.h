/*
 * Detects CPU hotplug.
 *
 * The kernel ends a CPU's own perf events when that CPU goes offline, as all but one do in a
 * suspend, and tells their owner nothing. So the owner keeps the CPU's generation beside its
 * events, and opens them again when that has changed.
 */
#pragma once

#include "base/clock.h"
#include "base/vector.h"

/* By CPU number. A generation is 0 while its CPU is offline, and new each time it comes online. */
typedef VECTOR(uint64_t) cpu_generations;

/* Replaces `generations` with the present ones. It disturbs no CPU. */
void cpu_generations_read(cpu_generations *generations);

static inline uint64_t cpu_generation(const cpu_generations *generations, uint32_t cpu)
{
	return vector_at_or_zero(generations, cpu);
}

/* How long to wait before reading them again, so that it costs the same on any machine. */
static inline uint64_t cpu_generations_interval(const cpu_generations *generations)
{
	return MAX(100, 2 * generations->count) * MILLISECOND;
}
