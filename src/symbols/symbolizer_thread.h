/*
 * Names locations on another thread, because a large file's DWARF takes seconds to read and the
 * rings must be drained meanwhile. Only the profile's own thread calls these.
 */
#pragma once

#include "model/id_visitor.h"
#include "symbols/symbol_source.h"

struct name_worker;

struct name_worker *name_worker_create(struct profile *profile);
/* Drops the work that is left. Every source must have been closed. */
void name_worker_destroy(struct name_worker *worker);

/* These call a source's own functions on the worker's thread, in order. */
void name_worker_attach(struct name_worker *worker, struct name_source *source,
			struct binary_file file);
void name_worker_detach(struct name_worker *worker, struct name_source *source);
void name_worker_close(struct name_worker *worker, struct name_source *source);
void name_worker_request(struct name_worker *worker, struct name_source *source,
			 location_id location);

/*
 * Hands over the requests made so far, and puts finished names into the profile. Waits up to
 * `patience` nanoseconds for the rest, and returns whether all is done.
 */
bool name_worker_exchange(struct name_worker *worker, uint64_t patience);
/* Those of the requests that are not yet answered. */
void name_worker_visit_ids(struct name_worker *worker, const struct id_visitor *visitor);
