/* Frame roles in V8's generated code, and in Node.js itself. */
#pragma once

#include "model/roles.h"

void v8_refine_role(const struct frame_description *frame, struct frame_role *role);
