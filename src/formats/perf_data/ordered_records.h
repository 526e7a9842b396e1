/*
 * The kernel's records in a perf.data, decompressed and sorted by time, like perf's ordered_events.
 */
#pragma once

#include "base/buffer.h"
#include "base/input.h"
#include "formats/perf_data/metadata.h"

struct timed_record {
	uint64_t time;
	const uint8_t *start;
};

struct ordered_records {
	VECTOR(struct timed_record) records;
	VECTOR(struct buffer) decompressed; /* one for each file */
	size_t decompressed_size;
	bool is_swapped;
	bool is_cut;
	bool has_hardware_trace;
	bool has_samples;
	bool has_deferred_callchains;
	uint64_t unknown_records;
};

/*
 * Adds the records of one file, and borrows `data`. perf's own records go to `metadata` on the way.
 * `input` sets the limit on what is decompressed. A list starts as all zeroes.
 */
void ordered_records_add(struct ordered_records *list, struct cursor data,
			 struct perf_metadata *metadata, struct input *input);
void ordered_records_sort(struct ordered_records *list);
void ordered_records_deinit(struct ordered_records *list);

static inline struct cursor ordered_records_open(const struct ordered_records *list,
						 const struct timed_record *record,
						 struct perf_event_header *header)
{
	struct cursor cursor = { .next = record->start,
				 .left = UINT16_MAX,
				 .is_swapped = list->is_swapped };
	struct cursor body = { 0 };

	perf_take_record(&cursor, header, &body);
	return body;
}

/* The event that wrote a record. False, with the first event, if the record names none that is
 * known. */
bool record_event(const struct perf_metadata *metadata, const struct perf_event_header *header,
		  struct cursor body, uint16_t *event);
