/*
 * How far a drainer has got, so that the one after it neither repeats nor skips an event.
 *
 * It is saved after the trace is written and before any chunk is handed back. The next drainer cuts
 * the trace's files back to it, and reads the pools from there.
 */
#pragma once

#include "session/user_source.h"

/* `path` is that of the writer's folder. */
void checkpoint_save(int session, const struct user_source *source, const struct ctf_writer *writer,
		     const char *path);
/* After the source's first scan. */
void checkpoint_restore(int session, struct user_source *source);
