/* The log of generated code that a runtime writes to jit-PID.dump. Unlike a perf map, it has times.
 */
#pragma once

#include "runtimes/perf_map/perf_map.h"

struct jit_dump {
	int fd;
	uint64_t current_until; /* a copy has all records until then; else UINT64_MAX */
	uint64_t offset;	/* of the next record; 0 until the header has been read */
	uint64_t next_time;	/* of that record, if it is known; else 0 */
	bool has_own_clock;	/* so its times mean nothing here */
	int64_t clock_offset;	/* of the time namespace of its writer */
	struct perf_map code;	/* as of the last record that was applied */
};

/* Whether a mapped file has the name by which a runtime announces one. */
bool jit_dump_is_named(const char *path);
void jit_dump_deinit(struct jit_dump *dump);

/* Applies the records up to `time`. False if the file ends before a later one. */
bool jit_dump_advance(struct jit_dump *dump, uint64_t time);
