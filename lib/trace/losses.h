/* How a traced program reports the events that it discards, or that it cannot be traced at all. */
#pragma once

#include "trace/system.h"

/* The cause that corresponds to a failed call's errno. */
enum loss_cause loss_cause_of(int error);

/* Finds or claims the channel's counter in the user's counters file; NULL if none is free. */
struct loss_counter *loss_counter_find(enum session_owner owner, uint64_t channel);
void loss_counter_add(struct loss_counter *counter, enum loss_cause cause, uint64_t now);

/*
 * Tells running drainers that this process loses events which nobody counts. The notice concerns
 * the session that has the tag, and the sessions whose rundir is in `parent`.
 */
void report_untraced(enum loss_cause cause, uint64_t tag, const char *parent);
/* Maps a memfd whose name has the cause, for the sessions that start later. */
void mark_untraced(enum loss_cause cause);
