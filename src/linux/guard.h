/* A child process that restores global kernel state, such as ftrace's, even after a `kill -9`. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct guard {
	pid_t process; /* 0 until it has started */
	int lifeline;  /* the guard acts when this is closed */
};

/* `undo` gets a copy of the one descriptor that it needs. Start it before the first change. */
MUST_CHECK struct error *guard_init(struct guard *guard, int fd,
				    void (*undo)(int fd, const void *context), const void *context);
/* Waits until the guard has restored the state. All zeroes needs nothing. */
void guard_deinit(struct guard *guard);
