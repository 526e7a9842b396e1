/*
 * Symbolizes locations on another thread, because a large file's DWARF takes seconds to read and
 * the rings must be drained meanwhile. Only the profile's own thread calls these.
 */
#pragma once

#include "model/id_visitor.h"
#include "symbols/symbol_source.h"

struct symbolizer_thread;

struct symbolizer_thread *symbolizer_thread_create(struct profile *profile);
/* Drops the work that is left. Every source must have been closed. */
void symbolizer_thread_destroy(struct symbolizer_thread *worker);

/* These call a source's own functions on the worker's thread, in order. */
void symbolizer_thread_attach(struct symbolizer_thread *worker, struct symbol_source *source,
			      struct binary_file file);
void symbolizer_thread_detach(struct symbolizer_thread *worker, struct symbol_source *source);
void symbolizer_thread_close(struct symbolizer_thread *worker, struct symbol_source *source);
void symbolizer_thread_request(struct symbolizer_thread *worker, struct symbol_source *source,
			       location_id location);

/*
 * Hands over the requests made so far, and puts finished frames into the profile. Waits up to
 * `timeout` nanoseconds for the rest, and returns whether all is done.
 */
bool symbolizer_thread_exchange(struct symbolizer_thread *worker, uint64_t timeout);
/* Visits the locations of the requests that are not yet answered. */
void symbolizer_thread_visit_ids(struct symbolizer_thread *worker,
				 const struct id_visitor *visitor);
