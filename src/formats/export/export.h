/* Writes a finished timeline in other tools' formats. */
#pragma once

#include "base/json.h"
#include "base/output.h"
#include "model/timeline/timeline.h"

#define NO_MEASURE UINT32_MAX

struct export
{
	struct timeline *timeline;
	uint32_t measure; /* for a format that shows one, or one first; NO_MEASURE if there is none
			   */
	struct output *output;
};

void export_pprof(const struct export *export);
void export_speedscope(const struct export *export);
void export_firefox(const struct export *export);
void export_perfetto(const struct export *export);

/* What the writers share. */

/* The name of the first input's target, or else of that input. */
const char *export_title(const struct timeline *timeline);
uint64_t export_end(const struct timeline *timeline);
/* Nanoseconds from 1970 to time 0 of the first input, or 0 if that is unknown. */
uint64_t export_date(const struct timeline *timeline);
/* "worker (1234)". The caller frees it. */
char *export_lane_name(const struct timeline *timeline, uint32_t lane);
/* A pid that is unique among all inputs: the process's real one where possible. */
int64_t export_pid(const struct timeline *timeline, uint32_t lane);
/* A tid that is unique in the same way. */
int64_t export_tid(const struct timeline *timeline, uint32_t lane);
/* Writes a field's value; as a string if it is hexadecimal or too large for a double. */
void export_value(struct json *json, const struct timeline *timeline, const char *key,
		  enum value_kind kind, uint64_t value);
/* Adds the fields of an event whose class has `id` to an open object, each key after `prefix`. */
void export_fields(struct json *json, const struct timeline *timeline, uint32_t id,
		   uint64_t first_value, const char *prefix);
/* Whether the slices that such events begin or end say all that the events do. */
bool export_slices_tell_all(const struct trace_class *class);
/* "lock", or for a wait that was never blocked, "run queue". */
const char *export_wait_name(const struct timeline_wait *wait);

/* The places of a table's rows, lane by lane. Free it with export_lanes_destroy(). */
id_vector *export_lanes_create(const struct timeline *timeline, const void *rows, size_t count,
			       size_t size);
void export_lanes_destroy(const struct timeline *timeline, id_vector *lanes);
#define EXPORT_LANES(timeline, table)                                                              \
	export_lanes_create(timeline, (table)->items, (table)->count, vector_item_size(table))
