/* Symbolizes one process's generated code from its perf map, or from its jitdump file. */
#pragma once

#include "model/id_visitor.h"
#include "unwind/mapped_file.h"

struct jit_names;

/* Records where the process keeps its map, which can be learned only while it lives. */
struct jit_names *jit_names_create(struct profile *profile, int32_t pid, struct mapper mapper);
/* Reads the map a last time first: some runtimes write it only as they exit. */
void jit_names_destroy(struct jit_names *names);

/* Takes over the descriptor of a jitdump file, which is asked before the map. */
void jit_names_use_dump(struct jit_names *names, int fd);
/* The same for a jitdump on a remote mount, which `range` maps. */
void jit_names_use_remote_dump(struct jit_names *names, remote_mount mount, struct mapper mapper,
			       const struct mapped_range *range);

/* The location for `address` as it was at `time`, named if the map has it. */
location_id jit_names_locate(struct jit_names *names, uint64_t address, uint64_t time,
			     bool by_function);
/* Resymbolizes the locations that the map did not have when they were sampled. */
void jit_names_catch_up(struct jit_names *names);
void jit_names_visit_ids(struct jit_names *names, const struct id_visitor *visitor);
