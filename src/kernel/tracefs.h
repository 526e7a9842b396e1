/* The kernel's list of tracepoints. */
#pragma once

#include "base/error.h"

/* Its root directory. If it is not mounted, root gets a private mount that ends with the
 * descriptor. */
MUST_CHECK struct error *tracefs_open(int *directory);
MUST_CHECK struct error *tracefs_event_id(const char *group, const char *name, uint64_t *id);
