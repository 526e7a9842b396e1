/* A CTF trace's events as lines of text, in babeltrace2's format. */
#pragma once

#include "base/buffer.h"
#include "formats/ctf/stream.h"

struct ctf_printer {
	bool shows_seconds; /* since 1970 */
	bool shows_date;
	bool is_utc;
	bool hides_delta;
	bool shows_wall_clock; /* with the steps that the trace's own clock leaves out */
	/* Symbolizes a field that holds a code address, or returns NULL. May itself be NULL. */
	const char *(*name_address)(void *context, const struct ctf_value *value);
	void *context;
	/* State that is kept from line to line: */
	bool has_previous;
	int64_t previous_time;
	int64_t second;
	char second_text[32];
	size_t second_length;
};

/* A time of the trace, or CTF_NO_TIME, as the printer shows it. */
int64_t ctf_shown_time(const struct ctf_printer *printer, const struct ctf_trace *trace,
		       int64_t time);
/* Prints a timestamp in brackets. */
void ctf_print_time(const struct ctf_printer *printer, int64_t time, struct buffer *out);
void ctf_print_text(struct ctf_printer *printer, const struct ctf_event *event, struct buffer *out);

/* Whether the enumeration's label at `index` fits the value, and is the first of its name that
 * does. */
bool ctf_label_applies(const struct ctf_value *value, size_t index);
