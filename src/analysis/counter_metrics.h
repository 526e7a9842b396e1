/*
 * Metrics derived from event counts, as in `perf stat`: rates, instructions per cycle and miss
 * rates, and the bottleneck that they suggest.
 */
#pragma once

#include "model/counts.h"

struct counter_metric {
	double value;
	const char *unit; /* NULL if the count has no metric */
	int decimals;
};

struct counter_metric counter_metric_of(const count_vector *counts, const struct count *count,
					double elapsed_seconds);
/* One sentence, or NULL if the counts allow no conclusion. The caller frees it. */
char *counter_metrics_suggest(const count_vector *counts);
