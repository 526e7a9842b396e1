/* A line for each CPU: a bar of its use, the figures, and the thread with the most samples on it.
 */
#pragma once

#include "base/buffer.h"
#include "model/cpu_usage.h"
#include "model/profile.h"

struct cpu_bars_room {
	size_t lines; /* with the heading. If there are more CPUs, the busiest are shown */
	size_t columns;
};

/* Which of the tasks that a bar covers have samples. */
enum sampled_tasks {
	SAMPLED_ALL,
	SAMPLED_TARGET,
	SAMPLED_PART, /* of their time, or by another event */
};

struct thread_on_cpu {
	uint32_t cpu;
	thread_id thread;
	/* The key ends here. */
	uint64_t period;
};

/* All zeroes has no samples. */
struct busy_threads {
	const struct profile *profile;
	enum sampled_tasks scope;
	INTERN_TABLE(struct thread_on_cpu) threads;
};

void busy_threads_deinit(struct busy_threads *busy);
void busy_threads_add(struct busy_threads *busy, const struct sample *sample);

/* `only` may be empty, for all CPUs. */
void cpu_bars_write(const cpu_usages *usages, const id_vector *only,
		    const struct busy_threads *busy, struct cpu_bars_room room, struct buffer *out);
