#include "views/tui/cpu_bars.h"

#include "base/text.h"

/* All of a line but the bar. */
#define FIGURES_WIDTH 62
#define NARROWEST_BAR 5
#define WIDEST_BAR 50

static void append_busiest(const struct busy_threads *busy, uint32_t cpu, struct buffer *out)
{
	const struct thread *thread = busy_threads_top(busy, cpu);

	if (!thread)
		return;
	buffer_append_text(out, "  ");
	text_append_printable(out, profile_text(busy->profile, thread->name));
	buffer_format(out, " %d", thread->tid);
}

/* Each state has its own letter, so the bar also reads in a log. */
static void append_bar(const struct cpu_usage *usage, int width, struct buffer *out)
{
	static const char letters[CPU_STATE_COUNT] = { 'u', 's', 'i', 'o', 't', ' ' };
	double sum = 0;
	int drawn = 0;

	buffer_format(out, "%3u [", usage->cpu);
	for (int state = 0; state < CPU_STATE_COUNT; state++) {
		sum += cpu_load_share(usage, (enum cpu_state)state);
		for (; drawn < MIN((int)(sum * width / 100 + 0.5), width); drawn++)
			buffer_append_byte(out, (uint8_t)letters[state]);
	}
	buffer_format(out, "] %3.0f%%", 100 - cpu_load_share(usage, CPU_IDLE));
	for (int state = 0; state < CPU_IDLE; state++)
		buffer_format(out, " %4.0f", cpu_load_share(usage, (enum cpu_state)state));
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
	size_t all = cpu_load_busiest(usages, only, MAX(room.lines, 2) - 1, &shown);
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
