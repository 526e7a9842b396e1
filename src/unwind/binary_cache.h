/* Finds the binary behind each mapping, and shares it between processes. */
#pragma once

#include "unwind/binary.h"

void binaries_init(struct binaries *binaries, struct profile *profile,
		   struct symbolizer_thread *symbolizer);
void binaries_deinit(struct binaries *binaries);

/* Returns a reference to the binary behind a mapping, or to a stand-in for it. */
struct binary *binaries_acquire(struct binaries *binaries, struct mapper mapper,
				const struct mapped_range *range);
/* Trades one reference to `binary` for a stand-in that symbolizes nothing before `time`. */
struct binary *binaries_postpone(struct binary *binary, const struct mapped_range *range,
				 uint64_t time);
/*
 * The binary that replaces a stand-in as of the current sample; else `binary` itself. `start` and
 * `size` say where the sample's task has it mapped.
 */
struct binary *binaries_settle(struct binary *binary, uint64_t start, uint64_t size);
/* Closes the files that no process has mapped any longer. */
void binaries_sweep(struct binaries *binaries, uint64_t now);
/* Visits the ids of every binary, and of their pending symbol requests. Some ids are 0. */
void binaries_visit_ids(struct binaries *binaries, const struct id_visitor *visitor);
