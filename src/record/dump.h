/* Takes the current stack of each thread of a process and its descendants, for `sonde dump`. */
#pragma once

#include "capture/target/target.h"
#include "views/dump/thread_dump.h"

/* Fills a fresh `profile` and `threads`, and says what is lacking. */
MUST_CHECK struct error *dump_threads(const struct target *target, struct profile *profile,
				      thread_snapshots *threads);
