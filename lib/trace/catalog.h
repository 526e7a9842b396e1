/*
 * The catalog: every event class that the process has ever registered, serialized as
 * common/protocol.h describes. It only grows, under the process's lock.
 */
#pragma once

#include <sonde/trace_abi.h>

#include "trace/system.h"

struct event_state {
	uint32_t channels; /* a bit for each channel slot in which the event is enabled */
	uint32_t filtered; /* those of the slots where a filter must pass first */
	uint64_t filters;  /* a bit for each of slot_filters that applies */
	/*
	 * The fast path's offset in a writer_set, if exactly one channel takes the event,
	 * unfiltered; else 0.
	 */
	uint32_t writer_offset;
	uint32_t entry; /* its offset in the catalog */
	uint16_t id;
	uint16_t next_similar; /* the id plus 1 of the next event in the hash bucket */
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
/* Events with the same description share a state. NULL if there is no room. */
struct event_state *catalog_add(const struct sonde_trace_event *event);
const char *catalog_name(const struct event_state *state);
