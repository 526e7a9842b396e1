/*
 * Builds a timeline, input by input: copies what passes the filters, and adds the warnings that the
 * user is to see about lost or missing data.
 */
#pragma once

#include "analysis/off_cpu/wall_time.h"
#include "analysis/timeline/loaded_input.h"
#include "model/timeline/timeline.h"

struct timeline_options {
	const struct filter *filter;
	struct wall_time_options waits;
	bool shows_inlined;
	bool roots_stacks_at_threads;
};

/* Call it after loaded_input_finish(), once the input's profile is symbolized. */
void timeline_add(struct timeline *timeline, const char *name,
		  const struct loaded_input *loaded_input, struct timeline_options options);
