#include "analysis/cpu_load.h"

#include "base/parse.h"

double cpu_load_share(const struct cpu_usage *usage, enum cpu_state state)
{
	uint64_t total = 0;

	for (int i = 0; i < CPU_STATE_COUNT; i++)
		total += usage->ticks[i];
	return total ? percent(usage->ticks[state], total) : 100.0 * (state == CPU_IDLE);
}

static int compare_load(const void *left, const void *right)
{
	return COMPARE(cpu_load_share(left, CPU_IDLE), cpu_load_share(right, CPU_IDLE));
}

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(((const struct cpu_usage *)left)->cpu,
		       ((const struct cpu_usage *)right)->cpu);
}

size_t cpu_load_busiest(const cpu_usages *usages, const id_vector *only, size_t most,
			cpu_usages *busiest)
{
	vector_each(usage, usages) {
		if (!only->count || id_list_contains(only, usage->cpu))
			vector_push(busiest, *usage);
	}
	size_t candidates = busiest->count;

	vector_sort(busiest, compare_load);
	busiest->count = MIN(candidates, most);
	vector_sort(busiest, compare_numbers);
	return candidates;
}

void busy_threads_deinit(struct busy_threads *busy)
{
	intern_table_deinit(&busy->threads);
}

void busy_threads_add(struct busy_threads *busy, const struct sample *sample)
{
	struct thread_on_cpu key = { sample->cpu, sample->thread, 0 };

	if (sample->event || !busy->profile->threads.items[sample->thread].tid)
		return;
	uint32_t id =
		intern_table_add(&busy->threads, &key, offsetof(struct thread_on_cpu, period));

	busy->threads.items[id].period += sample->period;
}

const struct thread *busy_threads_top(const struct busy_threads *busy, uint32_t cpu)
{
	const struct thread_on_cpu *busiest = NULL;

	vector_each(candidate, &busy->threads) {
		if (candidate->cpu == cpu && (!busiest || candidate->period > busiest->period))
			busiest = candidate;
	}
	return busiest ? &busy->profile->threads.items[busiest->thread] : NULL;
}
