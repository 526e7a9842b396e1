/* Decodes perf's records, from a live ring or a perf.data file. */
#pragma once

#include <linux/perf_event.h>

#include "unwind/resolver.h"

/* Parts of the kernel's interface that are newer than the headers which Sonde may be built with. */
#define RECORD_CALLCHAIN_DEFERRED 22
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define SAMPLE_BRANCH_COUNTERS (UINT64_C(1) << 19)

/* The PERF_SAMPLE_* bits up to Linux 7.2. An unknown bit could shift every later field. */
#define KNOWN_SAMPLE_TYPES ((UINT64_C(1) << 25) - 1)
#define KNOWN_READ_FORMATS ((UINT64_C(1) << 5) - 1)
#define KNOWN_BRANCH_SAMPLE_TYPES ((UINT64_C(1) << 20) - 1)

/* 0 if the record has no timestamp. */
uint64_t perf_record_time(const struct perf_event_attr *attributes,
			  const struct perf_event_header *header, struct cursor body);
/* The kernel's id for the event that wrote a record; 0 if it has none. */
uint64_t perf_record_event_id(const struct perf_event_attr *attributes,
			      const struct perf_event_header *header, struct cursor body);

typedef VECTOR(uint64_t) address_vector;

/* A decoded sample, with the storage that it refers to. It can be reused. */
struct perf_sample {
	struct raw_sample raw;
	struct cursor counters; /* its PERF_SAMPLE_READ part */
	uint64_t cookie; /* of the record that has its user frames, if they were deferred; else 0 */
	struct stack_piece piece;
	uint64_t address;
	address_vector chain;	   /* a copy, if the record's callchain cannot be used in place */
	address_vector user_chain; /* user frames from elsewhere than the call chain */
};

static inline void perf_sample_deinit(struct perf_sample *sample)
{
	vector_deinit(&sample->chain);
	vector_deinit(&sample->user_chain);
}

/* `is_native` says that the registers are this architecture's. False if the record is truncated. */
bool perf_sample_decode(struct perf_sample *sample, const struct perf_event_attr *attributes,
			const struct perf_event_header *header, struct cursor body, bool is_native);
/* Gives the sample the user frames of a deferred callchain. */
void perf_sample_set_user_frames(struct perf_sample *sample, struct cursor addresses);
/*
 * Replaces the sample's task, period and frames with those that `perf record --off-cpu` puts in its
 * raw data.
 */
bool perf_sample_decode_off_cpu(struct perf_sample *sample);

struct perf_mapping {
	int32_t pid;
	int32_t tid;
	struct mapped_range range;
	struct span build_id; /* if the record has it in place of the inode */
};

bool perf_mapping_decode(struct perf_mapping *mapping, const struct perf_event_header *header,
			 struct cursor body);
/* Applies a COMM, FORK, EXIT or KSYMBOL record. Other records are ignored. */
void perf_record_apply(struct resolver *resolver, const struct perf_event_header *header,
		       struct cursor body);
