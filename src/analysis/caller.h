/* The `caller` sort key: the function of a stack that is blamed for its wait or sample. */
#pragma once

#include "analysis/frames.h"

#define NO_STACK_NAME "[no stack]"

/*
 * The name of the innermost frame among those of the best origin (model/roles.h): the user's code,
 * or else a standard library, a runtime, the kernel. callerIn() of the page has the same rule.
 */
string_id caller_of_stack(struct frame_cache *cache, stack_id stack);
