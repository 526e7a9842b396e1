/* The per-CPU lines of `sonde top`: a bar of the CPU's load, the figures, and its busiest thread.
 */
#pragma once

#include "analysis/cpu_load.h"
#include "base/buffer.h"

struct cpu_bars_room {
	size_t lines; /* with the heading. If there are more CPUs, the busiest are shown */
	size_t columns;
};

/* `only` may be empty, for all CPUs. */
void cpu_bars_write(const cpu_usages *usages, const id_vector *only,
		    const struct busy_threads *busy, struct cpu_bars_room room, struct buffer *out);
