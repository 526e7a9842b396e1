/* Finds the binary behind each mapping, and shares it between processes. */
#pragma once

#include "unwind/binary.h"

void binaries_init(struct binaries *binaries, struct profile *profile,
		   struct symbolizer_thread *names);
void binaries_deinit(struct binaries *binaries);

/* The binary behind a mapping, or a stand-in for it, with the mapping counted. */
struct binary *binaries_acquire(struct binaries *binaries, struct mapper mapper,
				const struct mapped_range *range);
/* Trades one count of `binary` for a stand-in that names nothing before `time`. */
struct binary *binaries_postpone(struct binary *binary, const struct mapped_range *range,
				 uint64_t time);
/*
 * The binary that a stand-in gives way to by the time of the sample in hand; else the same one.
 * `start` and `size` say where the sample's task has it mapped.
 */
struct binary *binaries_settle(struct binary *binary, uint64_t start, uint64_t size);
/* Lets go of the files that no process has mapped any longer. */
void binaries_sweep(struct binaries *binaries, uint64_t now);
/* Those of every binary, and of the names that they have asked for. Some of them are 0. */
void binaries_visit_ids(struct binaries *binaries, const struct id_visitor *visitor);
