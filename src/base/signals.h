/* The signals that end a recording, read from a signalfd so that no handler interrupts the work. */
#pragma once

#include <signal.h>

#include "base/common.h"

struct signals {
	int fd; /* readable when one is pending */
	sigset_t taken;
	sigset_t inherited_mask;
	bool asks_to_switch;	 /* SIGUSR2 has come; the reader clears it */
	bool came_from_terminal; /* the last one, which a launched command has then had too */
};

/*
 * Call it before any thread is made. The signals stay blocked for good, since output must get
 * finished.
 */
void signals_init(struct signals *signals);
void signals_deinit(struct signals *signals);
/* From now on SIGUSR2 sets `asks_to_switch`. This too must come before any thread. */
void signals_take_switches(struct signals *signals);

/* Takes what is pending, and returns whether any of it asks Sonde to stop. */
bool signals_ask_to_stop(struct signals *signals);
