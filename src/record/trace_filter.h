/* Restricts the tracing session of `sonde record --trace` to a target's tasks and CPUs. */
#pragma once

#include "capture/target/target.h"
#include "trace/config.h"

/* A session takes in every running program, so this adds the target to each rule's filter. */
MUST_CHECK struct error *trace_filter_to_target(struct session_config *config,
						const struct target *target);
