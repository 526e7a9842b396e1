/* Writing an event. */
#pragma once

#include <sonde/trace_abi.h>

/* As sonde_trace_emit(), but only to those of its channels that have these slots. */
void emit_to(uint32_t slots, const struct sonde_trace_event *event, const void *caller,
	     const struct sonde_trace_value *values);
