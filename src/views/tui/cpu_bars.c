#include "views/tui/cpu_bars.h"

#include "base/parse.h"
#include "base/text.h"

/* All of a line but the bar. */
#define FIGURES_WIDTH 62
#define NARROWEST_BAR 5
#define WIDEST_BAR 50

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

static void append_busiest(const struct busy_threads *busy, uint32_t cpu, struct buffer *out)
{
	const struct profile *profile = busy->profile;
	const struct thread_on_cpu *busiest = NULL;

	vector_each(candidate, &busy->threads) {
		if (candidate->cpu == cpu && (!busiest || candidate->period > busiest->period))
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

void cpu_bars_write(const cpu_usages *usages, const id_vector *only,
		    const struct busy_threads *busy, struct cpu_bars_room room, struct buffer *out)
{
	static const char *const headings[] = { [SAMPLED_ALL] = "busiest thread",
						[SAMPLED_TARGET] = "busiest thread in target",
						[SAMPLED_PART] = "busiest thread sampled" };
	int width = (int)MIN(MAX(room.columns, FIGURES_WIDTH + NARROWEST_BAR) - FIGURES_WIDTH,
			     WIDEST_BAR);
	CLEANUP(free_pointer_at) cpu_usages shown = { 0 };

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

	buffer_format(out, "CPU  %-*.*s  busy user  sys  irq soft steal %s\n", width, width, which,
		      headings[busy->scope]);
	vector_each(usage, &shown) {
		append_bar(usage, width, out);
		append_busiest(busy, usage->cpu, out);
		buffer_append_byte(out, '\n');
	}
}
