/* A line for each CPU: a bar of its use, the figures, and the thread with the most samples on it.
 */
#pragma once

#include "model/cpu_usage.h"
#include "views/tally.h"

struct cpu_bars_room {
	size_t lines; /* with the heading. If there are more CPUs, the busiest are shown */
	size_t columns;
};

/* `only` may be empty, for all CPUs. */
void cpu_bars_write(const cpu_usages *usages, const id_vector *only, const struct tally *tally,
		    struct cpu_bars_room room, struct buffer *out);
