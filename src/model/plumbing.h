/* The functions of an interpreter that only carry out a script, and are hidden where its frames
 * show. */
#pragma once

#include "model/profile.h"

bool plumbing_includes(const struct profile *profile, location_id id);
/* For each stack, whether it has a script's frame. NULL if the profile has no interpreter. */
bool *plumbing_find_scripted_stacks(const struct profile *profile);
