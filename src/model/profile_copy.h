/*
 * Copies chosen ids, and all that they refer to, into a new profile: to save a small recording,
 * or for the garbage collector to replace the source with.
 */
#pragma once

#include "model/id_visitor.h"

struct profile_copy {
	const struct profile *source;
	struct profile profile;
	/* The copy's ids, by the source's; 0 until they are copied. */
	id_vector strings;
	id_vector modules;
	id_vector locations;
	id_vector stacks;
	id_vector threads;
	struct label_copier labels;
	id_vector path;
	VECTOR(struct source_frame) frames;
};

/* Borrows the source. Copies its metadata, events, times and losses. */
void profile_copy_init(struct profile_copy *copy, const struct profile *source);
void profile_copy_deinit(struct profile_copy *copy);

/* For a source that still grows: takes its times, losses and new metadata. */
void profile_copy_update_progress(struct profile_copy *copy);
/* Takes the state of the modules, and the names of the source's `newly_named`. */
void profile_copy_update_names(struct profile_copy *copy);
/* For a garbage collection of the source, just after profile_copy_update_names(). */
void profile_copy_visit_source_ids(struct profile_copy *copy, const struct id_visitor *visitor);
bool profile_copy_has_location(const struct profile_copy *copy, location_id of_source);

/* A visitor that replaces each of the source's ids with the copy's. */
struct id_visitor profile_copy_visitor(struct profile_copy *copy);
/* The sample with the copy's own ids. */
struct sample profile_copy_sample(struct profile_copy *copy, const struct sample *sample);
