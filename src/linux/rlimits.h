/* What the kernel allows Sonde's own process. */
#pragma once

#include <sys/resource.h>

#include "base/error.h"

/* Raises Sonde's own limit as far as it may, and returns the earlier one. */
struct rlimit rlimits_allow_many_files(void);
/* 0 if this many more descriptors can be opened, else EMFILE or ENFILE. */
int rlimits_probe_files(size_t count);
/*
 * If the errno means that descriptors or memory ran out: a reason that can follow "because", with
 * the fix. Else NULL.
 */
MUST_CHECK struct error *rlimits_explain(int number);
/* Should memory run out, the kernel is to end Sonde first. Children would inherit that. */
void rlimits_yield_memory(void);
