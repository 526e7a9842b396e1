/* Scales and adds up counter sets into the rows that `sonde stat` prints. */
#pragma once

#include "capture/counters/counter_set.h"

/* A count for each event, or for each event and CPU, in that order. All zeroes is empty. */
struct count_rows {
	count_vector counts;
	VECTOR(uint64_t) keys; /* of the counts: the event's index, above the CPU */
	struct arena names;
};

void count_rows_deinit(struct count_rows *rows);

/* Takes what the sets have counted since the last call, as one more run. */
void count_rows_add_run(struct count_rows *rows, const struct counted_events *counted,
			counter_sets *sets, bool by_cpu);
