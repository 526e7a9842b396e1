/* A process that undoes what no descriptor holds, however Sonde ends. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct guard {
	pid_t process; /* 0 until it has started */
	int lifeline;  /* it acts when this is closed */
};

/* `undo` gets a copy of the one descriptor that it needs. Start it before the first change. */
MUST_CHECK struct error *guard_init(struct guard *guard, int fd,
				    void (*undo)(int fd, const void *context), const void *context);
/* Waits until it is done. All zeroes needs nothing. */
void guard_deinit(struct guard *guard);
