/* Writes the TSDL metadata of Sonde's CTF traces. docs/internals/tracing.md has their layout. */
#pragma once

#include <sonde/trace_abi.h>

#include "base/buffer.h"
#include "formats/ctf/clock_steps.h"

#define CTF_UUID_SIZE 16

struct ctf_identity {
	const char *name;
	bool is_kernel;
	uint64_t clock_offset; /* from 1970 to the zero of CLOCK_MONOTONIC */
	uint8_t uuid[CTF_UUID_SIZE];
	const struct ctf_clock_steps *clock_steps; /* borrowed, or NULL */
};

void ctf_describe_trace(const struct ctf_identity *identity, struct buffer *text);
/* A first context that is named CTF_THREAD_FIELD goes into the header; see ctf_put_thread_first().
 */
void ctf_describe_stream(const struct ctf_identity *identity, uint32_t id,
			 const struct sonde_trace_field *contexts, struct buffer *text);
/* The `event` block without its opening, which has the event's and the stream's ids. */
void ctf_describe_event(const struct sonde_trace_event *event, struct buffer *text);
