/*
 * Joins PERF_RECORD_CALLCHAIN_DEFERRED records to their samples.
 *
 * With `perf record --call-graph fp,defer`, a sample has a cookie in place of its user frames. The
 * kernel writes those once, under the same cookie, as the thread returns to user space.
 *
 * All records are at hand, so the chains are indexed first. No sample then waits for its chain:
 * each keeps its place in time, and is symbolized by the mappings of that time.
 */
#pragma once

#include "formats/perf_data/ordered_records.h"

struct deferred_callchain {
	uint64_t cookie;
	int32_t tid;
	size_t position;      /* in the list of records */
	size_t exec_position; /* of the thread's last exec before it, or 0 */
	struct cursor addresses;
};

struct deferred_callchains {
	VECTOR(struct deferred_callchain) sorted; /* by cookie, thread and position */
	bool lacks_tids;
};

/* `list` must be sorted, and outlive the chains. */
void deferred_callchains_init(struct deferred_callchains *chains,
			      const struct perf_metadata *metadata,
			      const struct ordered_records *list);
void deferred_callchains_deinit(struct deferred_callchains *chains);

/* The chain for the sample at `position` in the list, or NULL. */
const struct deferred_callchain *deferred_callchains_find(const struct deferred_callchains *chains,
							  uint64_t cookie, int32_t tid,
							  size_t position);
