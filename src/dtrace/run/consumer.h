/*
 * The consumer: reads a running script's records from the BPF ring buffer, and prints them in time
 * order.
 */
#pragma once

#include <signal.h>

#include "base/output.h"
#include "dtrace/run/loader.h"

struct d_consumer;

/* Borrows its arguments. Destroy the consumer even after a failure. */
MUST_CHECK struct error *d_consumer_create(struct d_script *script, struct d_loader *loader,
					   struct output *output, const sigset_t *signal_mask,
					   struct d_consumer **consumer);
void d_consumer_destroy(struct d_consumer *consumer);

/* Waits for records or a timeout, and prints the records that no later arrival can precede. */
MUST_CHECK struct error *d_consumer_step(struct d_consumer *consumer);
/* For Ctrl-C: halts the script, and limits how long a slow output may delay the exit. */
void d_consumer_interrupt(struct d_consumer *consumer);
/* Prints the records up to `horizon`. No record from before then may still be on its way. */
MUST_CHECK struct error *d_consumer_drain(struct d_consumer *consumer, uint64_t horizon);
/* After END: prints the aggregations and the drop counts. */
MUST_CHECK struct error *d_consumer_finish(struct d_consumer *consumer);
