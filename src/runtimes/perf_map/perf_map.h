/* Reads a perf map, the list of generated code in /tmp/perf-PID.map. All zeroes is empty. */
#pragma once

#include "base/buffer.h"

struct perf_map_entry {
	uint64_t start;
	uint64_t end;
	char name[];
};

struct perf_map {
	void *tree;
	uint64_t offset; /* how much of the file has been parsed */
	uint64_t size_seen;
	size_t memory;
	struct buffer last_line; /* the last one parsed, to detect a rewritten file */
};

void perf_map_deinit(struct perf_map *map);

/*
 * Reads what was appended to the file. An unfinished last line counts once the file stops growing,
 * or if `is_final`. Later entries replace those that they overlap; malformed lines are skipped.
 */
void perf_map_update(struct perf_map *map, int fd, bool is_final);
/* Empties the map, and returns true, if the file no longer has the last line that was parsed. */
bool perf_map_drop_if_rewritten(struct perf_map *map, int fd);
/* Valid until the next update. */
const struct perf_map_entry *perf_map_find(const struct perf_map *map, uint64_t address);
/* Adds an entry from another source, such as a jitdump. */
void perf_map_add(struct perf_map *map, uint64_t start, uint64_t size, const char *name);
void perf_map_remove(struct perf_map *map, const struct perf_map_entry *entry);
