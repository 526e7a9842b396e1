/* How a program tells of the events that it cannot keep. */
#pragma once

#include "trace/system.h"

/* For a call that has failed with this errno. */
enum loss_cause loss_cause_of(int error);

/* In the user's counters; NULL if none is free. */
struct loss_counter *loss_counter_find(enum author author, uint64_t channel);
void loss_counter_add(struct loss_counter *counter, enum loss_cause cause, uint64_t now);

/*
 * Tells running drainers that this process has events which nobody counts. It is for the recorder
 * that has the tag, and for the sessions below `parent`.
 */
void report_untraced(enum loss_cause cause, uint64_t tag, const char *parent);
/* Leaves word of that for the sessions that start later. */
void mark_untraced(enum loss_cause cause);
