/* What the kernel allows Sonde's own process. */
#pragma once

#include <sys/resource.h>

/* Raises Sonde's own limit as far as it may, and returns the earlier one. */
struct rlimit own_limits_allow_many_files(void);
/* Should memory run out, the kernel is to end Sonde first. Children would inherit that. */
void own_limits_yield_memory(void);
