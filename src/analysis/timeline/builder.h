/* Adds one input to a timeline: what passes the filters, with what is known to be missing. */
#pragma once

#include "analysis/timeline/loaded_input.h"
#include "analysis/wall_time.h"
#include "model/timeline.h"

struct timeline_options {
	const struct filter *filter;
	struct wall_time_options waits;
	bool shows_inlined;
	bool roots_stacks_at_threads;
};

/* The history is finished, and its profile has its names. */
void timeline_add(struct timeline *timeline, const char *name,
		  const struct loaded_input *loaded_input, struct timeline_options options);
