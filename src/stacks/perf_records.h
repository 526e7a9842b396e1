/* Decodes perf's records, from a live ring or a perf.data file. */
#pragma once

#include <linux/perf_event.h>

#include "stacks/resolver.h"

/* 0 if the record has none. */
uint64_t perf_record_time(const struct perf_event_attr *attributes,
			  const struct perf_event_header *header, struct cursor body);
/* The kernel's id for the event that wrote a record; 0 if it has none. */
uint64_t perf_record_event_id(const struct perf_event_attr *attributes,
			      const struct perf_event_header *header, struct cursor body);

/* A decoded sample, with the storage that it refers to. It can be reused. */
struct perf_sample {
	struct raw_sample raw;
	struct cursor counters; /* its PERF_SAMPLE_READ part */
	struct stack_piece piece;
	uint64_t address;
	VECTOR(uint64_t) swapped;
};

static inline void perf_sample_deinit(struct perf_sample *sample)
{
	vector_deinit(&sample->swapped);
}

/* `is_native` says that the registers are this kind of CPU's. False if the record is not whole. */
bool perf_sample_decode(struct perf_sample *sample, const struct perf_event_attr *attributes,
			const struct perf_event_header *header, struct cursor body, bool is_native);

struct perf_mapping {
	int32_t pid;
	int32_t tid;
	struct mapped_range range;
	struct span build_id; /* if the record has it in place of the inode */
};

bool perf_mapping_decode(struct perf_mapping *mapping, const struct perf_event_header *header,
			 struct cursor body);
/* Applies a name, fork, exit or new kernel symbol. Other records are ignored. */
void perf_record_apply(struct resolver *resolver, const struct perf_event_header *header,
		       struct cursor body);
