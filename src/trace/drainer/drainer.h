/*
 * The drainer: the daemon that writes one session's trace, as LTTng's consumer daemon does.
 * Commands start it, restart it if it has died, and send it requests over a Unix socket.
 */
#pragma once

#include "formats/ctf/clock_steps.h"
#include "trace/untraced.h"

enum drainer_task {
	DRAINER_SYNC, /* reload the configuration, and flush */
	DRAINER_SNAPSHOT,
	DRAINER_END,
};

struct drainer_request {
	enum drainer_task task;
	uint64_t most_bytes;
	char path[PATH_MAX];
};

/* Kernel channels count from this drainer's start. User-space counts include earlier drainers'. */
struct drainer_reply {
	uint64_t kept[MOST_CHANNELS];
	uint64_t lost[MOST_CHANNELS];
	uint64_t lost_by_cause[LOSS_CAUSE_COUNT]; /* in programs */
	uint64_t unwritten;
	struct untraced_list untraced;
	struct ctf_clock_steps clock_steps; /* of the whole session */
	char error[2 * PATH_MAX];	    /* not empty if the task has failed */
	char warning[2 * PATH_MAX];
};

/* `session` is the session's folder. */
bool drainer_is_alive(int session);
MUST_CHECK struct error *drainer_start(int rundir, int session);
/* Waits for the reply, and shows its warning. */
MUST_CHECK struct error *drainer_ask(int session, const struct drainer_request *request,
				     struct drainer_reply *reply);
