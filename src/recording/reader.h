/* Reads a recording, keeping all that is readable of one that was cut short or damaged. */
#pragma once

#include "base/input.h"
#include "model/profile.h"
#include "recording/recorded_trace.h"

struct recording_health {
	bool finished; /* the recorder ended it properly */
	uint64_t damaged_chunks;
};

/* Fills a fresh `profile`, and hands each sample to `sink`. `trace` may be NULL. */
MUST_CHECK struct error *recording_read(struct input *input, struct profile *profile,
					struct sample_sink sink, struct recorded_trace *trace,
					struct recording_health *health);
