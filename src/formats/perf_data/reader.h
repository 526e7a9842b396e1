/* Reads perf.data, as a file or as perf writes it to a pipe, from any kind of CPU. */
#pragma once

#include "formats/import.h"

bool perf_data_detect(struct span start);
MUST_CHECK struct error *perf_data_read(const struct import *import);
