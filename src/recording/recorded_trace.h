/*
 * The trace inside a recording: its CTF files, and the stacks and labels of its events.
 *
 * CTF has no place for a profile's ids, so those are stored beside the files, under the event's
 * time and tid, and are joined to the events as they are read. All zeroes is an empty trace.
 */
#pragma once

#include "model/trace/trace_event.h"
#include "recording/embedded_files.h"

struct event_stack {
	uint64_t time;
	int64_t tid;
	/* The key ends here. */
	stack_id stack;
	label_set_id labels;
	uint8_t cut;	   /* enum cut */
	bool is_ambiguous; /* several rows have this key, so none can be trusted */
};

struct recorded_trace {
	embedded_files files;
	INTERN_TABLE(struct event_stack) stacks;
};

void recorded_trace_deinit(struct recorded_trace *trace);
void recorded_trace_add_stack(struct recorded_trace *trace, struct event_stack row);
/* Gives an event the stack and the labels that were stored for it, if any. */
void recorded_trace_join(const struct recorded_trace *trace, const struct profile *profile,
			 struct trace_event *event);
