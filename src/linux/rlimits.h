/* Sonde's own limits on descriptors and memory, and the errors for reaching them. */
#pragma once

#include <sys/resource.h>

#include "base/error.h"

/* Raises the soft RLIMIT_NOFILE as far as it may, and returns the earlier limit. */
struct rlimit rlimits_allow_many_files(void);
/* 0 if this many more descriptors can be opened, else EMFILE or ENFILE. */
int rlimits_probe_files(size_t count);
/*
 * If the errno means that descriptors or memory ran out: a reason that can follow "because", with
 * the fix. Else NULL.
 */
MUST_CHECK struct error *rlimits_explain(int number);
/* Raises oom_score_adj, so that the OOM killer takes Sonde first. Children would inherit that. */
void rlimits_raise_oom_score(void);
