/* The text with which `sonde watch` explains a CPU spike. */
#pragma once

#include "analysis/spike_growth.h"
#include "base/buffer.h"

/* The samples' periods are nanoseconds. `calm` may be empty. */
void spike_summary_write(const struct profile *profile, const sample_vector *samples,
			 struct time_span calm, struct time_span spike, struct buffer *out);
