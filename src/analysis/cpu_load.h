/* How busy each CPU is, and which thread has the most samples on it. */
#pragma once

#include "model/cpu_usage.h"
#include "model/profile.h"

/* In percent. A CPU with no ticks counts as idle. */
double cpu_load_share(const struct cpu_usage *usage, enum cpu_state state);
/*
 * Fills an empty vector with the `most` busiest CPUs, in the order of their numbers. `only` names
 * the candidates, or is empty for all. Returns how many candidates there were.
 */
size_t cpu_load_busiest(const cpu_usages *usages, const id_vector *only, size_t most,
			cpu_usages *busiest);

/* Which of the tasks on the CPUs have samples. */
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

/* Set the first two members. */
struct busy_threads {
	const struct profile *profile;
	enum sampled_tasks scope;
	INTERN_TABLE(struct thread_on_cpu) threads;
};

void busy_threads_deinit(struct busy_threads *busy);
void busy_threads_add(struct busy_threads *busy, const struct sample *sample);
/* The thread with the largest period on a CPU, or NULL if it has no samples. */
const struct thread *busy_threads_top(const struct busy_threads *busy, uint32_t cpu);
