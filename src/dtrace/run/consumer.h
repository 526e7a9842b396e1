/* Reads what a running script sends, and turns it into output in time order. */
#pragma once

#include <signal.h>

#include "base/output.h"
#include "dtrace/run/loader.h"

struct d_consumer;

/* Borrows all that it is given. It is to be destroyed even after a failure. */
MUST_CHECK struct error *d_consumer_create(struct d_script *script, struct d_loader *loader,
					   struct output *output, const sigset_t *signal_mask,
					   struct d_consumer **consumer);
void d_consumer_destroy(struct d_consumer *consumer);

/* Waits for records or for the machine's wake-ups, and prints those that none can precede. */
MUST_CHECK struct error *d_consumer_step(struct d_consumer *consumer);
/* The user has asked to stop, and is not to be kept waiting. */
void d_consumer_interrupt(struct d_consumer *consumer);
/* Prints all up to a time from before which nothing more can come. */
MUST_CHECK struct error *d_consumer_drain(struct d_consumer *consumer, uint64_t horizon);
/* After END: prints the aggregations, and what has been lost. */
MUST_CHECK struct error *d_consumer_finish(struct d_consumer *consumer);
