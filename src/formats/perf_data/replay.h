/* Replays a perf.data's records through the unwinder and symbolizer of a live capture. */
#pragma once

#include "formats/import.h"
#include "formats/perf_data/ordered_records.h"

struct replay_gaps {
	uint64_t broken_samples;
	uint64_t missing_chains; /* samples whose deferred call chain never came */
	bool has_foreign_stacks; /* copies that cannot be unwound here */
};

struct replay_gaps perf_data_replay(const struct import *import,
				    const struct perf_metadata *metadata,
				    const struct ordered_records *list);
