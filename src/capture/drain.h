/* Empties the rings, in time order, through the resolver into a sink. */
#pragma once

#include "capture/off_cpu/wait_source.h"
#include "capture/target/target_monitor.h"
#include "capture/unwind_batch.h"
#include "unwind/pointer_targets.h"

/* Ticks that were taken, or that a sample stands for. */
struct tick_counts {
	uint64_t all;
	uint64_t skipped_for_depth;
	uint64_t skipped_for_backlog;
};

struct drain {
	struct event_set *events;
	struct sampler *sampler;    /* NULL without BPF */
	struct sample_rings *rings; /* the sampler's */
	struct resolver *resolver;
	struct target_monitor *monitor;
	struct sample_sink sink;
	struct wait_source *waits;		/* NULL if they are not recorded */
	struct tracking_client tracking_client; /* all zeroes if there is none */
	bool rings_hold_samples;
	bool needs_interpreter_lock; /* other samples are dropped */
	uint64_t lost_in_rings;	     /* samples or other records, as the rings have reported */
	struct tick_counts ticks;
	struct pointer_targets pointer_targets;
	/* The rest is private. */
	heap_vector by_time; /* the CPUs whose perf rings have records */
	struct unwind_batch batch;
};

void drain_deinit(struct drain *drain);
/* Takes what was written before the call. False if a sample that is still being written stopped it.
 */
bool drain_rings(struct drain *drain);
