/* Frame roles in Go's runtime and standard library. */
#pragma once

#include "model/roles.h"

void go_refine_role(const struct frame_description *frame, struct frame_role *role);
