/* What to trace for the length of one run. `trace record` and `record` share it. */
#pragma once

#include "capture/target/target.h"
#include "cli/trace_options.h"
#include "trace/preload_helpers.h"

struct wanted_events {
	enum domain domain;
	bool is_system_call;
	const char *pattern;
};

/* All zeroes names nothing. */
struct trace_choices {
	VECTOR(struct wanted_events) events;
	VECTOR(const struct preload_helper *) helpers;
	text_vector contexts;
	struct rule_options rule;
	struct channel_request channel;
	struct arena arena;
};

void trace_choices_deinit(struct trace_choices *choices);

struct option_group trace_event_options(struct trace_choices *choices);
/* The same under the names that `record` leaves free. */
struct option_group trace_beside_samples_options(struct trace_choices *choices);

/* If nothing is named, it is for all tracepoints. */
MUST_CHECK struct error *trace_choices_configure(struct trace_choices *choices,
						 struct session_config *config);
/* For `record`. If nothing is named, it makes none. The caller frees it, even after a failure. */
MUST_CHECK struct error *trace_choices_plan(struct trace_choices *choices,
					    const struct target *target,
					    struct session_config **config);
