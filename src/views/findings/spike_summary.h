/* Says in a few lines what grew in one stretch of samples against another: cores, threads and
 * functions. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

struct time_span {
	uint64_t from;
	uint64_t until;
};

/* The samples are of a clock. `calm` may be empty. */
void spike_summary_write(const struct profile *profile, const sample_vector *samples,
			 struct time_span calm, struct time_span spike, struct buffer *out);
