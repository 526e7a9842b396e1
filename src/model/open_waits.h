/*
 * Waits that have not ended yet. A long wait is reported while it is still open, so that even a
 * killed recording has it. This holds such a report back, until a later one for that thread
 * replaces it or the recording ends. All zeroes holds none.
 */
#pragma once

#include "base/map.h"
#include "model/wait.h"

struct open_waits {
	struct map by_tid;
};

void open_waits_deinit(struct open_waits *open);

/* Passes a finished wait on to `sink`, and keeps an open one. */
void open_waits_add(struct open_waits *open, const struct profile *profile, const struct wait *wait,
		    struct sample_sink sink);
/* Passes on the open waits that reach the profile's end; if it was cut short, all of them. */
void open_waits_close(struct open_waits *open, const struct profile *profile, bool was_cut_short,
		      struct sample_sink sink);
