/*
 * Gives each real thread one lane, across a timeline's inputs, and groups the lanes into
 * processes and machines.
 */
#pragma once

#include "model/timeline/timeline.h"

/* Call it once each input has been given its group. */
void timeline_assign_lanes(struct timeline *timeline);
