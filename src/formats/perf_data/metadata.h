/*
 * Parses the header of a perf.data: event attributes, feature sections and build ids, or the
 * synthetic records that carry them in a pipe.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/map.h"
#include "model/profile.h"

/*
 * perf's enum perf_user_event_type: the records that it adds to the kernel's, with PERF_ before
 * each name.
 */
enum {
	RECORD_HEADER_ATTR = 64,
	RECORD_HEADER_EVENT_TYPE,
	RECORD_HEADER_TRACING_DATA,
	RECORD_HEADER_BUILD_ID,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_HEADER_FEATURE = 80,
	RECORD_COMPRESSED,
	RECORD_COMPRESSED2 = 83,
	RECORD_LAST_KNOWN = 86,
};

/* The header of a perf.data directory has this feature. The records are in the files beside it. */
#define HEADER_DIR_FORMAT 24

struct perf_metadata {
	struct profile *profile; /* has an event for each of the attributes */
	VECTOR(struct perf_event_attr) attributes;
	struct map events_by_id;    /* the values are indexes plus one, not pointers */
	struct map build_ids;	    /* from a path's string id to the text */
	const char *kallsyms;	    /* the path of the copy that --kcore made, or NULL */
	struct span printk_formats; /* in the input */
};

void perf_metadata_deinit(struct perf_metadata *metadata);

/* `attributes` may be longer or shorter than Sonde's own structure. */
void perf_metadata_add_event(struct perf_metadata *metadata, struct cursor attributes,
			     struct cursor ids);
void perf_metadata_add_feature(struct perf_metadata *metadata, uint64_t feature,
			       struct cursor contents);
/* One of perf's own records. In a pipe, they carry what a file has in its header. */
void perf_metadata_add_record(struct perf_metadata *metadata,
			      const struct perf_event_header *header, struct cursor body);

/* Fails if samples have parts that Sonde does not know. `name` is the file's. */
MUST_CHECK struct error *perf_metadata_check(const struct perf_metadata *metadata,
					     const char *name);

/* The first event if the id is not known. There must be one. */
static inline uint16_t perf_metadata_event(const struct perf_metadata *metadata, uint64_t id)
{
	uintptr_t found = (uintptr_t)map_get(&metadata->events_by_id, id);

	return (uint16_t)(found ? found - 1 : 0);
}

/* Whether the event is that of `perf record --off-cpu`, with its samples inside PERF_SAMPLE_RAW. */
bool perf_metadata_is_off_cpu(const struct perf_metadata *metadata, size_t event);

/* In hex; "" if it is not known. */
const char *perf_metadata_build_id(const struct perf_metadata *metadata, const char *path);

/* Takes a record off `records`. False at their end, and then `records` has failed if they were cut.
 */
bool perf_take_record(struct cursor *records, struct perf_event_header *header,
		      struct cursor *body);
