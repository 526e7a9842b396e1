/*
 * Reads a jitdump, the log of generated code in jit-PID.dump. Unlike a perf map, it has timestamps.
 */
#pragma once

#include "runtimes/perf_map/perf_map.h"

struct jitdump {
	int fd;
	uint64_t current_until; /* a copy has all records until then; else UINT64_MAX */
	uint64_t offset;	/* of the next record; 0 until the header has been read */
	uint64_t next_time;	/* of that record, if it is known; else 0 */
	bool has_own_clock;	/* so its times mean nothing here */
	int64_t clock_offset;	/* of the time namespace of its writer */
	struct perf_map code;	/* as of the last record that was applied */
};

/* Whether a mapped file is named jit-PID.dump, which is how a runtime announces its jitdump. */
bool jitdump_is_named(const char *path);
void jitdump_deinit(struct jitdump *dump);

/* Applies the records up to `time`. False if the file ends before a later one. */
bool jitdump_advance(struct jitdump *dump, uint64_t time);
