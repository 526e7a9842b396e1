/* Reads the text that `perf script` prints, whichever fields it was asked for. */
#pragma once

#include "formats/import.h"
#include "formats/lines.h"

bool perf_script_claims(struct line line);
MUST_CHECK struct error *perf_script_read(const struct import *import);
