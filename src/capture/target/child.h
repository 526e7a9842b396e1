/*
 * A command that Sonde launches, which perf calls the workload. It is held before exec, so that
 * events can be opened on it first.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"

enum child_streams {
	STREAMS_SHARED,
	STREAMS_STDOUT_TO_STDERR, /* stdout is Sonde's */
	STREAMS_OFF_TERMINAL,	  /* the terminal is Sonde's */
};

struct child {
	pid_t pid; /* 0 if there is none, or once it has been reaped */
	int channel;
	const char *program;
	int status;	/* as a shell would give it */
	bool is_loaded; /* it has called exec, and is held again */
};

/* The command gets `signal_mask`. Call child_deinit() even after a failure. */
MUST_CHECK struct error *child_init(struct child *child, char **command,
				    const sigset_t *signal_mask, enum child_streams streams);
/* A child that was never released exits without running. One that was is left alone. */
void child_deinit(struct child *child);

/*
 * Lets it exec, and holds it before the program's first instruction. That takes ptrace, which
 * would cost an ordinary user's command its setuid bit; without it, the command stays as it was.
 */
MUST_CHECK struct error *child_load(struct child *child);
/* Lets it run, and reports whether that worked. */
MUST_CHECK struct error *child_release(struct child *child);

static inline bool child_is_held(const struct child *child)
{
	return child->channel >= 0 || child->is_loaded;
}

/* Waits up to `timeout` nanoseconds. Returns whether it has exited. */
bool child_wait(struct child *child, uint64_t timeout);
/* The file that a command of this name would run, or NULL. The caller frees it. */
char *child_find_program(const char *name);
