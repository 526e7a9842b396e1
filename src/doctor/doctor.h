/*
 * The checks of `sonde doctor`: probes perf events, BPF, tracefs and optional libraries, and gives
 * the fix for each thing that is missing.
 */
#pragma once

#include "base/buffer.h"

/* Appends the findings. Returns whether Sonde can record at all. */
bool doctor_examine(struct buffer *out);
