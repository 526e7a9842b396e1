/* Chooses how a capture gets its stacks and waits: with BPF where it may, or else from perf. */
#pragma once

#include "capture/drain.h"

struct sources {
	const struct sampling_request *request;
	struct profile *profile;
	struct event_set *events;
	struct target_monitor *monitor;
	struct drain *drain; /* it needs its sink and resolver, and is given the source of waits */
	/* The outcome: */
	struct sampler
		*sampler; /* the caller's to destroy, even after a failure; NULL without BPF */
	bool has_kernel_stacks;
};

/* Loads the programs and maps the rings. It describes the events in the profile, with what they
 * lack. */
MUST_CHECK struct error *sources_choose(struct sources *sources);
