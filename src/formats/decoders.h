/* Undoes compression and UTF-16, so that every reader sees plain bytes or UTF-8. */
#pragma once

#include "base/input.h"

/* Looks at the input's start, and adds the decoders that it needs. */
void decoders_apply(struct input *input);
