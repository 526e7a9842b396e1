/* Frame roles in Java code, and in HotSpot's own functions. */
#pragma once

#include "model/roles.h"

/* The module of the code that the VM generates for its own use. */
#define HOTSPOT_STUBS_MODULE "[java stubs]"

void hotspot_refine_role(const struct frame_description *frame, struct frame_role *role);
