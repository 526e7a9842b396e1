/* The columns before what a firing has traced: plain, or indented by each thread's calls. */
#pragma once

#include "dtrace/run/symbolize.h"

/* Start with the first two members alone. */
struct d_flowindent {
	struct d_script *script;
	struct d_symbolizer *symbolizer;
	struct map threads;
	size_t threads_kept; /* when idle ones were last forgotten */
	struct map sources;  /* by the probe's id */
	bool has_heading;
};

void d_flowindent_deinit(struct d_flowindent *flow);
/* Returns whether it has started a line, which it does not if the script is quiet. */
bool d_flowindent_print(struct d_flowindent *flow, struct buffer *out,
			const struct d_record *record, const struct d_probe *probe);
