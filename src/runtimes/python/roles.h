/* Frame roles in Python scripts, and in CPython's own functions. */
#pragma once

#include "model/roles.h"

void python_refine_role(const struct frame_description *frame, struct frame_role *role);
