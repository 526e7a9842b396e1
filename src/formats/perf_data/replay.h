/* Runs a perf.data's records through the same resolver as a live capture. */
#pragma once

#include "formats/import.h"
#include "formats/perf_data/record_list.h"

/* Returns the number of samples that were not whole. */
uint64_t perf_data_replay(const struct import *import, const struct perf_metadata *metadata,
			  const struct record_list *list);
