/*
 * Names locations on another thread, because a large file's DWARF takes seconds to read and the
 * rings must be drained meanwhile. Only the profile's own thread calls these.
 */
#pragma once

#include "model/id_visitor.h"
#include "stacks/file_version.h"
#include "symbols/debug_files.h"

struct name_worker;
/* One binary, as the worker sees it. */
struct name_source;

struct name_worker *name_worker_create(struct profile *profile);
/* Drops the work that is left. Every source must have been closed. */
void name_worker_destroy(struct name_worker *worker);

/* Takes over `fd` and the search's root. `releases_pages` trades some speed for memory. */
struct name_source *name_worker_open(struct name_worker *worker, module_id module, int fd,
				     struct file_version version, struct debug_search search,
				     bool releases_pages);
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
