/*
 * A session inside its drainer: moves events from the programs and the kernel to the CTF writers.
 */
#pragma once

#include "trace/drainer/checkpoint.h"
#include "trace/drainer/clock_watch.h"
#include "trace/kernel/source.h"

struct trace_output {
	struct ctf_writer *writer; /* NULL until the session has started with such a channel */
	char *path;
};

struct active_session {
	struct session_config *config;
	char name[NAME_SIZE];
	struct trace_output user_trace;
	struct trace_output kernel_trace;
	struct ctf_channel *channels[MOST_CHANNELS];
	struct kernel_source *kernel_sources[MOST_CHANNELS];
	struct user_source users;
	struct checkpoint checkpoint;
	struct clock_watch clock_watch;
	uint64_t next_scan;
	uint64_t saved_count; /* of events, at the last checkpoint */
};

/* Takes over the configuration, and does nothing until active_session_apply(). */
void active_session_init(struct active_session *active, int rundir, int session,
			 struct session_config *config);
void active_session_deinit(struct active_session *active);

/* Opens the traces, channels and kernel events. Call it after any change to the configuration. */
MUST_CHECK struct error *active_session_apply(struct active_session *active);
struct drain_result active_session_step(struct active_session *active);
/*
 * Writes all events committed so far, and reports any write that has failed since the last flush.
 */
MUST_CHECK struct error *active_session_flush(struct active_session *active);
MUST_CHECK struct error *active_session_snapshot(struct active_session *active, const char *path,
						 uint64_t most_bytes);
