/*
 * The start of a firing's line: the CPU and the probe, or with -F (flowindent) the function,
 * indented by its thread's call depth.
 */
#pragma once

#include "dtrace/run/symbolize.h"

/* Set the first two members, and zero the rest. */
struct d_flowindent {
	struct d_script *script;
	struct d_symbolizer *symbolizer;
	struct map threads;
	size_t threads_kept; /* when idle ones were last forgotten */
	struct map sources;  /* by the probe's id */
	bool has_heading;
};

void d_flowindent_deinit(struct d_flowindent *flow);
/* Returns whether a line was started: none is if the script is quiet. */
bool d_flowindent_print(struct d_flowindent *flow, struct buffer *out,
			const struct d_record *record, const struct d_probe *probe);
