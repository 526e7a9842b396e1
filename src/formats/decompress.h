/* Undoes compression, so that every reader sees plain bytes. */
#pragma once

#include "base/input.h"

/* Looks at the input's start, and adds the decoders that it needs. */
void decoders_apply(struct input *input);
