/* The kernel's records in a perf.data, unpacked and put in time order. */
#pragma once

#include "base/buffer.h"
#include "base/input.h"
#include "formats/perf_data/metadata.h"

struct listed_record {
	uint64_t time;
	const uint8_t *start;
};

struct record_list {
	VECTOR(struct listed_record) records;
	struct buffer unpacked;
	bool is_swapped;
	bool is_cut;
	bool has_hardware_trace;
	uint64_t unknown_records;
};

/* Borrows `data`. perf's own records go to `metadata` on the way. */
void record_list_init(struct record_list *list, struct cursor data, struct perf_metadata *metadata,
		      struct input *input);
void record_list_deinit(struct record_list *list);

static inline struct cursor record_list_open(const struct record_list *list,
					     const struct listed_record *record,
					     struct perf_event_header *header)
{
	struct cursor cursor = { .next = record->start,
				 .left = UINT16_MAX,
				 .is_swapped = list->is_swapped };
	struct cursor body = { 0 };

	perf_take_record(&cursor, header, &body);
	return body;
}

/* The event that wrote a record. */
uint16_t record_event(const struct perf_metadata *metadata, const struct perf_event_header *header,
		      struct cursor body);
