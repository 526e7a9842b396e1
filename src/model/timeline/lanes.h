/* Finds which threads of a timeline's inputs are one, and their processes and machines. */
#pragma once

#include "model/timeline/timeline.h"

/* Once the inputs have their groups. */
void timeline_assign_lanes(struct timeline *timeline);
