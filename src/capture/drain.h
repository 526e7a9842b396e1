/* Empties the rings, in time order, through the resolver into a sink. */
#pragma once

#include "capture/wait_source.h"

struct drain {
	struct event_set *events;
	struct sampler *sampler; /* NULL without BPF */
	struct resolver *resolver;
	struct sample_sink sink;
	struct wait_source *waits; /* NULL if they are not recorded */
	struct follower follower;  /* all zeroes if there is none */
	bool rings_hold_samples;
	bool needs_gil;		/* other samples are dropped */
	uint64_t lost_in_rings; /* samples or other records, as the rings have reported */
	/* The rest is private. */
	VECTOR(uint64_t) next_times; /* of each ring's first record */
	VECTOR(struct stack_piece) pieces;
};

void drain_deinit(struct drain *drain);
/* Takes what was written before the call. False if a sample that is still being written stopped it.
 */
bool drain_rings(struct drain *drain);
/* All but the pieces of its stack. `name` is where the thread's name is kept. */
struct raw_sample raw_sample_from_head(const struct sampler_head *head,
				       char name[SAMPLER_NAME_SIZE + 1]);
