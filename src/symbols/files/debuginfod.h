/* Fetches debug files from the servers in DEBUGINFOD_URLS. The client library is loaded on use. */
#pragma once

#include "base/error.h"

bool debuginfod_is_configured(void);
MUST_CHECK struct error *debuginfod_load_library(void);
/* A descriptor for the debug file, or -1. A pending SIGINT or SIGTERM ends the download. */
int debuginfod_fetch(const char *build_id, const char *name_for_progress);
