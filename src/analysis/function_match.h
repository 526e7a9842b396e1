/* Matches functions against a name that the user gave in a filter, a trigger or `annotate`. */
#pragma once

#include "model/profile.h"

/*
 * `wanted` may lack the parameters and template arguments, a method's class in a script, and the
 * scopes of a function that is local to its file. It may end in "(FILE)", "(FILE:LINE)", "(BINARY)"
 * or "(FILE in BINARY)", with any end of those paths, whether or not views need that qualifier.
 */
bool function_matches(const char *wanted, const struct profile *profile, module_id module,
		      const struct source_frame *frame);
