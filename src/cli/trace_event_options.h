/* The options that choose the events to trace for one run of `trace record` or `record --trace`. */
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
struct trace_event_options {
	VECTOR(struct wanted_events) events;
	VECTOR(const struct preload_helper *) helpers;
	text_vector contexts;
	struct rule_options rule;
	struct channel_request channel;
	struct arena arena;
};

void trace_event_options_deinit(struct trace_event_options *options);

struct option_group trace_event_options(struct trace_event_options *options);
/* The same under the names that `record` leaves free. */
struct option_group record_trace_options(struct trace_event_options *options);

/*
 * Adds the channels, rules and contexts to `config`. If no event is named, all tracepoints are
 * traced.
 */
MUST_CHECK struct error *trace_event_options_configure(struct trace_event_options *options,
						       struct session_config *config);
/*
 * For `record`. If no event is named, it makes no config. The caller frees the config, even after a
 * failure.
 */
MUST_CHECK struct error *trace_event_options_for_record(struct trace_event_options *options,
							const struct target *target,
							struct session_config **config);
