/* A process that undoes changes to tracefs however Sonde ends, as no descriptor holds those. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct tracefs_setting {
	const char *file;
	const char *value;
};

struct tracefs_guard {
	pid_t process; /* 0 until it has started */
	int lifeline;  /* it acts when this is closed */
};

/* It replaces what the file holds, but for kprobe_events, whose other lines are other people's. */
bool tracefs_write(int tracefs, struct tracefs_setting setting);

/* It writes `undoing` in order. Start it before the first change. */
MUST_CHECK struct error *tracefs_guard_init(struct tracefs_guard *guard, int tracefs,
					    const struct tracefs_setting *undoing, size_t count);
/* Waits until that is done. All zeroes needs nothing. */
void tracefs_guard_deinit(struct tracefs_guard *guard);
