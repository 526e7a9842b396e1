/*
 * Lists the hardware, software, PMU and tracepoint events that this machine and user can use, for
 * `sonde list`.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* `wanted` is a kind (sw, hw, cache, pmu, tracepoint), a shell pattern, a part of a name, or NULL.
 */
MUST_CHECK struct error *event_listing_write(const char *wanted, struct buffer *out);
