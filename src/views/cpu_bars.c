#include "views/cpu_bars.h"

#include "base/parse.h"
#include "base/text.h"

/* All of a line but the bar. */
#define FIGURES_WIDTH 62
#define NARROWEST_BAR 5
#define WIDEST_BAR 50

struct thread_on_cpu {
	uint32_t cpu;
	thread_id thread;
	/* The key ends here. */
	uint64_t samples;
};

typedef TABLE(struct thread_on_cpu) thread_table;

static double share_of(const struct cpu_usage *usage, enum cpu_state state)
{
	uint64_t total = 0;

	for (int i = 0; i < CPU_STATE_COUNT; i++)
		total += usage->ticks[i];
	return total ? percent(usage->ticks[state], total) : 100.0 * (state == CPU_IDLE);
}

static int compare_load(const void *left, const void *right)
{
	return COMPARE(share_of(left, CPU_IDLE), share_of(right, CPU_IDLE));
}

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(((const struct cpu_usage *)left)->cpu,
		       ((const struct cpu_usage *)right)->cpu);
}

static void count_threads(const struct tally *tally, thread_table *threads)
{
	vector_each(row, &tally->rows) {
		struct thread_on_cpu key = { row->cpu, row->thread, 0 };

		if (!tally->profile->threads.items[row->thread].tid)
			continue;
		uint32_t id = table_intern(threads, &key, offsetof(struct thread_on_cpu, samples));

		threads->items[id].samples += row->samples;
	}
}

static void append_busiest(const struct profile *profile, const thread_table *threads, uint32_t cpu,
			   struct buffer *out)
{
	const struct thread_on_cpu *busiest = NULL;

	vector_each(candidate, threads) {
		if (candidate->cpu == cpu && (!busiest || candidate->samples > busiest->samples))
			busiest = candidate;
	}
	if (!busiest)
		return;
	buffer_append_text(out, "  ");
	text_append_printable(out,
			      profile_text(profile, profile->threads.items[busiest->thread].name));
	buffer_format(out, " %d", profile->threads.items[busiest->thread].tid);
}

/* Each state has its own letter, so the bar also reads in a log. */
static void append_bar(const struct cpu_usage *usage, int width, struct buffer *out)
{
	static const char letters[CPU_STATE_COUNT] = { 'u', 's', 'i', 'o', 't', ' ' };
	double sum = 0;
	int drawn = 0;

	buffer_format(out, "%3u [", usage->cpu);
	for (int state = 0; state < CPU_STATE_COUNT; state++) {
		sum += share_of(usage, (enum cpu_state)state);
		for (; drawn < MIN((int)(sum * width / 100 + 0.5), width); drawn++)
			buffer_append_byte(out, (uint8_t)letters[state]);
	}
	buffer_format(out, "] %3.0f%%", 100 - share_of(usage, CPU_IDLE));
	for (int state = 0; state < CPU_IDLE; state++)
		buffer_format(out, " %4.0f", share_of(usage, (enum cpu_state)state));
}

void cpu_bars_write(const cpu_usages *usages, const id_vector *only, const struct tally *tally,
		    struct cpu_bars_room room, struct buffer *out)
{
	int width = (int)MIN(MAX(room.columns, FIGURES_WIDTH + NARROWEST_BAR) - FIGURES_WIDTH,
			     WIDEST_BAR);
	CLEANUP(free_pointer_at) cpu_usages shown = { 0 };
	thread_table threads = { 0 };

	vector_each(usage, usages) {
		if (!only->count || id_list_contains(only, usage->cpu))
			vector_push(&shown, *usage);
	}
	size_t all = shown.count;

	vector_sort(&shown, compare_load);
	shown.count = MIN(all, MAX(room.lines, 2) - 1);
	vector_sort(&shown, compare_numbers);
	AUTO_FREE char *which = shown.count < all
					? string_format("top %zu of %zu", shown.count, all)
					: string_copy("");

	buffer_format(out, "CPU  %-*.*s  busy user  sys  irq soft steal busiest thread\n", width,
		      width, which);
	count_threads(tally, &threads);
	vector_each(usage, &shown) {
		append_bar(usage, width, out);
		append_busiest(tally->profile, &threads, usage->cpu, out);
		buffer_append_byte(out, '\n');
	}
	table_deinit(&threads);
}
