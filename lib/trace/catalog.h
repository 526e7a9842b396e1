/* Every event that the process has ever had. It only grows, under the process's lock. */
#pragma once

#include <sonde/trace_abi.h>

#include "trace/system.h"

struct event_state {
	uint32_t channels;	/* a bit for each slot that takes it */
	uint32_t filtered;	/* those of them that take it only if a filter passes */
	uint64_t filters;	/* a bit for each that applies */
	uint32_t writer_offset; /* in a lane, if one channel takes it with no filter; else 0 */
	uint32_t entry;		/* its offset in the catalog */
	uint16_t id;
	uint16_t next_similar; /* the id plus 1 of another with the same hash */
	uint8_t level;
};

struct catalog {
	uint8_t *bytes;
	size_t size;
	struct event_state *states;
	size_t count;
};

extern struct catalog catalog;

bool catalog_init(void);
/* Events that are described alike share a state. NULL if there is no room. */
struct event_state *catalog_add(const struct sonde_trace_event *event);
const char *catalog_name(const struct event_state *state);
