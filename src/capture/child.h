/* A command that Sonde launches. It is held before exec, so that events can be set on it first. */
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
	int status; /* as a shell would give it */
};

/* The command gets `signal_mask`. Call child_deinit() even after a failure. */
MUST_CHECK struct error *child_init(struct child *child, char **command,
				    const sigset_t *signal_mask, enum child_streams streams);
/* A child that was never released exits without running. One that was is left alone. */
void child_deinit(struct child *child);

/* Lets it exec, and reports whether that worked. */
MUST_CHECK struct error *child_release(struct child *child);
/* Waits up to `patience` nanoseconds. Returns whether it has exited. */
bool child_wait(struct child *child, uint64_t patience);
/* The file that a command of this name would run, or NULL. The caller frees it. */
char *child_find_program(const char *name);
