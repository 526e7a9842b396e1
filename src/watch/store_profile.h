/* Profiles for a store, pushed or pulled: within Pyroscope's default limits, and with no labels on
 * their samples, since each value of one would become a series. */
#pragma once

#include "base/buffer.h"
#include "model/timeline.h"

struct store_profile {
	struct buffer pprof;
	size_t unpacked_size;
	uint64_t samples; /* a weighted one counts as often as it stands for */
};

/* Both take samples of the timeline, which has one input and one measure, and may gain stacks. */

/* Hands over as many profiles as it takes to keep every stack. Each has a time of its own. */
void store_profile_split(struct timeline *timeline, const struct timeline_sample *samples,
			 size_t count, void (*accept)(void *context, struct store_profile *part),
			 void *context);
/* Appends one profile. If that would be too large, rare stacks are shortened; the totals stay. */
void store_profile_fit(struct timeline *timeline, const struct timeline_sample *samples,
		       size_t count, struct buffer *out);
