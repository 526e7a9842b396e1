/*
 * Encodes pprof profiles for a profile store such as Pyroscope, pushed or scraped. They keep within
 * Pyroscope's default limits, and have no sample labels, since each value of a label would become a
 * series.
 */
#pragma once

#include "base/buffer.h"
#include "model/timeline/timeline.h"

struct store_profile {
	struct buffer pprof;
	size_t unpacked_size;
	uint64_t samples; /* the sum of their weights */
};

/*
 * Both functions take samples of a timeline that has one input and one measure. They may add stacks
 * to the timeline.
 */

/* Calls `accept` with as many profiles as it takes to keep every stack, each with its own time. */
void store_profile_split(struct timeline *timeline, const struct timeline_sample *samples,
			 size_t count, void (*accept)(void *context, struct store_profile *part),
			 void *context);
/* Appends one profile. If that would be too large, rare stacks are shortened; the totals stay. */
void store_profile_fit(struct timeline *timeline, const struct timeline_sample *samples,
		       size_t count, struct buffer *out);
