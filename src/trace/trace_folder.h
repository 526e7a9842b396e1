/* The folders that traces are written to, laid out as LTTng's are. */
#pragma once

#include "base/error.h"

/* Makes it and those above it, and refuses one that holds a trace. */
MUST_CHECK struct error *trace_folder_prepare(const char *output);
/* A new, empty one below `output`. The caller frees the path. */
MUST_CHECK struct error *trace_folder_create(const char *output, bool is_kernel, int *folder,
					     char **path);

/* The trace of a session whose name starts so only passes through its folder, into a recording. */
#define EMBEDDED_SESSION_PREFIX "sampled-"
