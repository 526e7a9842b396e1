/*
 * Restricts the tracing session of `sonde record --trace` to a target's tasks and CPUs.
 *
 * A session takes in every running program, so the target is added to each event rule's filter: the
 * user's id, and lists of pids and tids. A filter holds few ids, so a rule is repeated for each
 * part of a list. The tasks that start later get rules of their own, which are rewritten as tasks
 * come and go. The first rules never change, since a thread that is running a filter while it is
 * replaced may drop that event.
 */
#pragma once

#include "capture/target/target.h"
#include "model/profile.h"
#include "trace/config.h"

struct trace_filter;

/* Rewrites the rules of `config` for the present tasks. Destroy the filter even after a failure. */
MUST_CHECK struct error *trace_filter_create(struct session_config *config,
					     const struct target *target, struct profile *profile,
					     struct trace_filter **filter);
void trace_filter_destroy(struct trace_filter *filter);

/* Takes a PERF_RECORD_FORK, which need not be of the target. */
void trace_filter_take_fork(struct trace_filter *filter, int32_t pid, int32_t tid,
			    int32_t parent_pid, int32_t parent_tid);
/* Finds the processes that started between trace_filter_create() and the first fork record. */
void trace_filter_catch_up(struct trace_filter *filter);
/* Brings the running session's rules up to date with the tasks that have started or exited. */
void trace_filter_update(struct trace_filter *filter, const char *session_name);
/* Says in the profile which of the target's events may be missing. */
void trace_filter_add_gaps(const struct trace_filter *filter);
