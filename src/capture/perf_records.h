/* Decodes the records in a perf ring, as the events of capture/sampling.h lay them out. */
#pragma once

#include "capture/sampling.h"
#include "stacks/resolver.h"

uint64_t perf_record_time(const struct perf_event_header *header, struct cursor body);
/* The kernel's id for the event that took a sample. */
uint64_t perf_sample_event_id(struct cursor body);

/* `piece` is storage that the sample will refer to. False if the record is not whole. */
bool perf_sample_decode(const struct sampled_event *event, struct cursor body,
			struct raw_sample *sample, struct stack_piece *piece);
/* Applies a mapping, name, fork, exit or new kernel symbol. Other records are ignored. */
void perf_record_apply(struct resolver *resolver, const struct perf_event_header *header,
		       struct cursor body);
