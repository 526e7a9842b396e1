/*
 * Interns call stacks in a profile, reusing the outer frames of the previous stack. All zeroes is
 * ready for use.
 */
#pragma once

#include "model/profile.h"

struct stack_builder {
	id_vector locations;	      /* fill this, innermost first */
	id_vector previous;	      /* the last stack's id at each depth, outermost first */
	id_vector previous_locations; /* in the same order */
	id_vector
		lone_frames; /* the stacks of one frame, by location; some inputs have no others */
};

void stack_builder_deinit(struct stack_builder *builder);
/*
 * The longest outer part of `locations` that the profile has already, and its *depth. Only the
 * builder changes, and it must serve no other use. The table's index must be up to date.
 */
stack_id stack_builder_find(struct stack_builder *builder, const struct profile *profile,
			    size_t *depth);
/* Returns the stack, and empties `locations`. */
stack_id stack_builder_finish(struct stack_builder *builder, struct profile *profile);
