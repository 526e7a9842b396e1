/* `sonde trace view`: filters the events of CTF traces, and prints them as text or JSON. */
#pragma once

#include "base/output.h"
#include "formats/ctf/text.h"

struct view_options {
	text_vector folders;
	text_vector patterns; /* of event names; empty for all events */
	text_vector exclusions;
	const char *filter;
	int64_t begin; /* in nanoseconds since 1970 */
	int64_t end;
	bool writes_json;
	bool symbolizes;
	struct ctf_printer printer;
};

MUST_CHECK struct error *view_traces(const struct view_options *options, struct output *output);
