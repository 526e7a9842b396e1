#include "capture/accounting/proc_stat.h"

#include <string.h>

#include "base/file.h"

/* A line reads "cpu3 user nice system idle iowait irq softirq steal ...". */
static struct cpu_usage parse_line(char *text)
{
	static const enum cpu_state states[] = { CPU_USER, CPU_USER, CPU_SYSTEM,  CPU_IDLE,
						 CPU_IDLE, CPU_IRQ,  CPU_SOFTIRQ, CPU_STEAL };
	struct cpu_usage usage = { .cpu = (uint32_t)strtoul(text, &text, 10) };

	for (size_t i = 0; i < COUNT_OF(states); i++)
		usage.ticks[states[i]] += strtoull(text, &text, 10);
	return usage;
}

void proc_stat_update(cpu_usages *totals, cpu_usages *changes)
{
	const char *const line_start = "\ncpu";
	cpu_usages now = { 0 };
	LOCAL_BUFFER(text);

	changes->count = 0;
	(void)file_read_trusted(AT_FDCWD, "/proc/stat", &text);
	for (char *line = buffer_text(&text); (line = strstr(line, line_start));) {
		line += strlen(line_start);
		vector_push(&now, parse_line(line));
	}
	/* Both are in order, and have no row for an offline CPU. */
	for (size_t i = 0, earlier = 0; i < now.count; i++) {
		struct cpu_usage change = now.items[i];

		while (earlier < totals->count && totals->items[earlier].cpu < change.cpu)
			earlier++;
		if (earlier == totals->count || totals->items[earlier].cpu != change.cpu)
			continue;
		for (int state = 0; state < CPU_STATE_COUNT; state++)
			change.ticks[state] -=
				MIN(change.ticks[state], totals->items[earlier].ticks[state]);
		vector_push(changes, change);
	}
	vector_deinit(totals);
	*totals = now;
}
