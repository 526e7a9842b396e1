/* Runs a program as a subprocess, and captures its stdout. */
#pragma once

#include "base/buffer.h"

/*
 * `words` is the argv, and `input` the descriptor for stdin, or -1. Returns 0 if the program
 * succeeded, -1 if it failed, or the errno for which it could not be run.
 */
int subprocess_capture(const char *const *words, int input, struct buffer *output);
