/*
 * Decompresses gzip and zstd inputs as they are read, so that every format's reader sees plain
 * bytes.
 */
#pragma once

#include "base/input.h"

/* Looks at the input's start, and adds the decoders that it needs. */
void decompress_input(struct input *input);
