/* The latest samples of an endless capture, in memory that does not grow. All zeroes is empty. */
#pragma once

#include "base/output.h"
#include "model/profile.h"

struct sample_window {
	sample_vector samples; /* the oldest first */
	size_t stacks_kept;    /* at the last collection */
	size_t threads_kept;
};

void sample_window_add(struct sample_window *window, const struct sample *sample);
/* Drops the samples from before `time`, and the oldest of too many. Returns whether there were too
 * many. */
bool sample_window_trim(struct sample_window *window, uint64_t time);
/*
 * Now and then, drops the stacks and threads that no sample in the window uses. It then returns
 * true: the profile's other stacks and threads have new ids, which only the window knows.
 */
bool sample_window_collect(struct sample_window *window, struct profile *profile);
/* Writes the window as a whole recording, of the profile's time and that of the samples. */
MUST_CHECK struct error *sample_window_save(const struct sample_window *window,
					    const struct profile *profile, struct output *output);
