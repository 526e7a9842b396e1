/*
 * Recognizes the well-known events of LTTng, perf and Sonde by name: context switches, wake-ups,
 * system calls, and pairs that begin and end a span or a call.
 */
#pragma once

#include "formats/ctf/stream.h"
#include "model/trace/trace_event.h"

struct ctf_known_event {
	enum trace_kind kind;
	enum slice_kind slice_kind;
	location_id location;  /* 0 if the event's fields give it, or nothing does */
	enum thread_fate fate; /* that its name alone tells */
	bool has_call_number;  /* in the field `id`, in place of a name */
	bool lists_binary;     /* a loaded one, in LTTng-UST's state dump */
	bool is_from_perf;     /* so its fields say which thread and CPU it is from */
};

struct ctf_known_event ctf_known_event_of(const struct ctf_metadata *metadata,
					  const struct ctf_event_class *class,
					  struct profile *profile);
/* An event's name as LTTng has it, if it is one of perf's for the scheduler. */
const char *ctf_scheduler_name(const char *name);
/* perf keeps the kernel's `pid` at the end of a field's name, where LTTng has `tid`. */
const struct ctf_value *ctf_tid_member(const struct ctf_value *fields, const char *name);
/*
 * Reads the thread and CPU from the fields of an event of `perf data convert`. What the event lacks
 * is left as it is.
 */
void ctf_read_perf_ids(const struct ctf_event *event, int32_t *pid, int32_t *tid,
		       const struct ctf_value **cpu);
/* The letter for a sched_switch's prev_state. */
char ctf_state_letter(uint64_t state);
