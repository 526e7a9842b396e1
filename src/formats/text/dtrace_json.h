/* Reads the JSON lines that `sonde dtrace --json` prints. */
#pragma once

#include "formats/import.h"
#include "formats/text/line_reader.h"

bool dtrace_json_detect(struct line line);
/* Probe firings and the rows of aggregations become events, and their stacks become samples. */
MUST_CHECK struct error *dtrace_json_read(const struct import *import);
