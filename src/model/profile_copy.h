/* A profile that holds only what some of another's samples use, so that a recording of them is
 * small. */
#pragma once

#include "base/map.h"
#include "model/profile.h"

struct profile_copy {
	const struct profile *source;
	struct profile profile;
	struct map stacks; /* by the source's ids; the values are ids, not pointers */
	id_vector path;
};

/* Borrows the source, and copies its facts, events, times and losses. */
void profile_copy_init(struct profile_copy *copy, const struct profile *source);
void profile_copy_deinit(struct profile_copy *copy);

/* The sample with the copy's own ids. */
struct sample profile_copy_sample(struct profile_copy *copy, const struct sample *sample);
