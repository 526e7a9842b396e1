/* Prints the raw record of a tracepoint's sample as text, by the `print fmt` of its format. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "model/kept_samples.h"

/* Goes through samples in order. */
struct tracepoint_fields {
	const struct profile *profile;
	const struct kept_sample *next;
	const struct kept_sample *end;
	bool *is_given_up; /* by event */
	pid_t printer;
	volatile uint16_t *event_at_hand; /* in the printer, which shares this memory */
	FILE *texts;			  /* from the printer; NULL while none runs */
	char *text;
	size_t capacity;
};

void tracepoint_fields_init(struct tracepoint_fields *fields, const struct profile *profile,
			    const struct kept_samples *samples);
void tracepoint_fields_deinit(struct tracepoint_fields *fields);
/*
 * The fields of the next sample; "" if it has none. It may hold any bytes, and is valid until the
 * next call.
 */
const char *tracepoint_fields_next(struct tracepoint_fields *fields);
