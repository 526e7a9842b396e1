/* Runs a helper program for its output. */
#pragma once

#include "base/buffer.h"

/*
 * `words` ends with NULL, and `input` may be -1. Returns 0 if it succeeded, -1 if it failed, or the
 * errno for which it could not be run.
 */
int subprocess_capture(const char *const *words, int input, struct buffer *output);
