/* Lets the views of samples show a trace: each call or span is a sample that weighs its self time.
 */
#pragma once

#include "model/nesting.h"

struct slice_samples {
	struct sample_sink sink;
	struct nesting calls;
	struct nesting spans;
};

/* It must stay where it is. Give the trace's events to the sink that it returns. */
struct sample_sink slice_samples_init(struct slice_samples *samples, struct profile *profile,
				      struct sample_sink sink);
/* Hands on what is still open, and frees it. */
void slice_samples_finish(struct slice_samples *samples);
