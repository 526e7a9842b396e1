/*
 * A profile that holds only some of another's ids, and all that those refer to: for a small
 * recording, or to take the other's place.
 */
#pragma once

#include "model/id_visitor.h"

struct profile_copy {
	const struct profile *source;
	struct profile profile;
	/* The copy's ids, by the source's; 0 until they are copied. */
	string_id *strings;
	module_id *modules;
	location_id *locations;
	stack_id *stacks;
	thread_id *threads;
	id_vector path;
	VECTOR(struct source_frame) frames;
};

/* Borrows the source, which must not grow meanwhile. Copies its facts, events, times and losses. */
void profile_copy_init(struct profile_copy *copy, const struct profile *source);
void profile_copy_deinit(struct profile_copy *copy);

/* It replaces each of the source's ids with the copy's. */
struct id_visitor profile_copy_visitor(struct profile_copy *copy);
/* The sample with the copy's own ids. */
struct sample profile_copy_sample(struct profile_copy *copy, const struct sample *sample);
