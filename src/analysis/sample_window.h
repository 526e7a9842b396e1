/* A sliding window of samples in bounded memory, for `top` and `watch`. All zeroes is empty. */
#pragma once

#include "base/output.h"
#include "model/id_visitor.h"

struct sample_window {
	sample_vector samples; /* the oldest first */
};

void sample_window_add(struct sample_window *window, const struct sample *sample);
/* Drops the samples from before `time`, and the oldest of too many. Returns whether there were too
 * many. */
bool sample_window_trim(struct sample_window *window, uint64_t time);
void sample_window_visit_ids(struct sample_window *window, const struct id_visitor *visitor);
/* Writes the window as a whole recording, of the profile's time and that of the samples. */
MUST_CHECK struct error *sample_window_save(const struct sample_window *window,
					    const struct profile *profile, struct output *output);
