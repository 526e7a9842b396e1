/*
 * Garbage collection for the profile of an endless capture: `watch`, `top`, D and a series of
 * files.
 *
 * A collection copies what the roots refer to into fresh tables, and frees the old ones. So every
 * id changes, and every borrowed string goes. An id that is held across a collection and not shown
 * to the visitor then stands for something else, which is a wrong name. Hence the rules:
 *
 * - Whatever keeps an id from one step of a capture to the next has a function `*_visit_ids()`,
 *   which its owner's visitor calls. It shows each id once, or drops a mere cache.
 * - No key or hash that outlives a step is made from an id or from the size of a table.
 * - The profile's own thread collects, between two steps, so no local variable is a root.
 *
 * Three checks hold new code to them. profile_copy.c does not compile once a row has grown. A test
 * fails on any member with an id's type that no visitor is shown. And with SONDE_COLLECT_ALWAYS
 * set, each chance to collect is taken, and ids that were not visited read "[stale id N]".
 *
 * Rejected: counting references, which costs on the path of every sample, and free lists, with
 * which no table ever shrinks and a missed root goes unnoticed until its id is reused.
 */
#pragma once

#include "model/id_visitor.h"

typedef void (*root_lister)(void *context, const struct id_visitor *visitor);

/* All zeroes is ready for use. */
struct collector {
	uint64_t count;	    /* of collections */
	uint64_t last_time; /* of the last collection */
	size_t kept_size;   /* what the last collection kept */
};

/*
 * Collects if enough has been added, or enough time has passed, and then returns true.
 * `cache_size` is the memory that the owner drops as it lists its roots. The profile must have no
 * recording_writer and no trace classes.
 */
bool collector_step(struct collector *collector, struct profile *profile, size_t cache_size,
		    root_lister list_roots, void *context);
/* Collects now, whether or not that is due. */
void collector_run(struct collector *collector, struct profile *profile, root_lister list_roots,
		   void *context);

/* The bytes in the rows and strings that a collection can drop. */
size_t profile_size(const struct profile *profile);
