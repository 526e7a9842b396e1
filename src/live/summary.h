/* What a recording says about itself: in its header, and to the user as it starts and ends. */
#pragma once

#include "live/recorder.h"
#include "views/coverage.h"

void summary_add_facts(struct profile *profile, const struct recording_plan *plan);
/* Says how to end a recording that would not end by itself. */
void summary_announce(const struct profile *profile, const struct recording_plan *plan);

struct summary_counts {
	uint64_t sampled; /* the kernel's own count of the first event */
	uint64_t traced;
};

void summary_print(const struct profile *profile, const struct coverage *coverage,
		   const struct recording_plan *plan, struct summary_counts counts);
