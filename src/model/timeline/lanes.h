/*
 * Gives each real thread one lane, across a timeline's inputs, and groups the lanes into
 * processes and machines.
 */
#pragma once

#include "model/timeline/timeline.h"

/* Once the inputs have their groups. */
void timeline_assign_lanes(struct timeline *timeline);
