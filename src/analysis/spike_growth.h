/* What grew in a CPU spike against the calm before it: cores, threads, functions and a stack. */
#pragma once

#include "analysis/trace/findings.h"
#include "model/profile.h"

struct time_span {
	uint64_t from;
	uint64_t until;
};

struct spike_growth {
	struct findings findings;
	/* The stack that grew most, if any did: printable names, the innermost first. */
	bool has_stack;
	text_vector stack;
	double stack_growth; /* in percent of a core */
};

/* The samples' periods are nanoseconds. `calm` may be empty. */
void spike_growth_init(struct spike_growth *result, const struct profile *profile,
		       const sample_vector *samples, struct time_span calm, struct time_span spike);
void spike_growth_deinit(struct spike_growth *result);
