/* Emits an event: runs its filters, and writes a record to each channel that takes it. */
#pragma once

#include <sonde/trace_abi.h>

/* As sonde_trace_emit(), but only to those of the event's channels that are in the mask `slots`. */
void emit_to(uint32_t slots, const struct sonde_trace_event *event, const void *caller,
	     const struct sonde_trace_value *values);
