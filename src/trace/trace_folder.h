/* The folders that traces are written to, laid out as LTTng's are. */
#pragma once

#include "base/error.h"

/* Makes the output folder and those above it, and refuses one that holds a trace. */
MUST_CHECK struct error *trace_folder_prepare(const char *output);
/* Makes a new, empty folder for one domain's trace below `output`. The caller frees the path. */
MUST_CHECK struct error *trace_folder_create(const char *output, bool is_kernel, int *folder,
					     char **path);

/*
 * A session with this prefix is `record --trace`'s: its folder is temporary, and is copied into the
 * recording.
 */
#define EMBEDDED_SESSION_PREFIX "sampled-"
