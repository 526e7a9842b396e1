/*
 * Turns a trace's function calls and spans into samples, each weighted by its self time, so that
 * reports and flame graphs can show a trace.
 */
#pragma once

#include "model/trace/nesting.h"

struct slice_samples {
	struct sample_sink sink;
	struct nesting calls;
	struct nesting spans;
};

/* `samples` must not move. Give the trace's events to the sink that it returns. */
struct sample_sink slice_samples_init(struct slice_samples *samples, struct profile *profile,
				      struct sample_sink sink);
/* Delivers the calls and spans that are still open, and frees all. */
void slice_samples_finish(struct slice_samples *samples);
