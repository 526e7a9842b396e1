/*
 * With `perf record --call-graph fp,defer`, a sample has a cookie in place of its user frames. The
 * kernel writes those once, under the same cookie, as the thread returns to user space.
 *
 * All records are at hand, so the chains are indexed first. No sample then waits for its chain:
 * each keeps its place in time, and is named by the mappings of that time.
 */
#pragma once

#include "formats/perf_data/record_list.h"

struct deferred_chain {
	uint64_t cookie;
	int32_t tid;
	size_t position;      /* in the list of records */
	size_t exec_position; /* of the thread's last exec before it, or 0 */
	struct cursor addresses;
};

struct deferred_chains {
	VECTOR(struct deferred_chain) sorted; /* by cookie, thread and position */
	bool lacks_tids;
};

/* `list` must be sorted, and outlive the chains. */
void deferred_chains_init(struct deferred_chains *chains, const struct perf_metadata *metadata,
			  const struct record_list *list);
void deferred_chains_deinit(struct deferred_chains *chains);

/* The chain for the sample at `position` in the list, or NULL. */
const struct deferred_chain *deferred_chains_find(const struct deferred_chains *chains,
						  uint64_t cookie, int32_t tid, size_t position);
