/* The kernel's tracepoints and system calls, under the names and fields that LTTng gives them. */
#pragma once

#include <sonde/trace_abi.h>

#include "base/arena.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

/* Where a field is in the kernel's record. */
struct field_place {
	uint32_t offset;
	bool is_dynamic;  /* __data_loc or __rel_loc */
	bool is_relative; /* __rel_loc */
	int bias;	  /* added to an integer */
};

struct kernel_event {
	struct sonde_trace_event description;
	struct field_place *places;
};

/* The tracepoints as GROUP:NAME, without those of system calls. */
MUST_CHECK struct error *kernel_events_list(struct arena *arena, text_vector *tracepoints);
const char *kernel_event_name(const char *tracepoint, struct arena *arena);

MUST_CHECK struct error *kernel_event_of_tracepoint(const char *tracepoint, struct arena *arena,
						    struct kernel_event *event);
/* For a record of raw_syscalls, by the call's slot (see system_calls.h). */
struct kernel_event kernel_event_of_system_call(size_t slot, bool is_exit, struct arena *arena);

/* Extracts the fields' values, which borrow the record. */
void kernel_event_read(const struct kernel_event *event, struct span record,
		       struct sonde_trace_value *values);
