/*
 * Parses the line that starts a sample in `perf script`'s output: comm, ids, CPU, time, period and
 * event.
 */
#pragma once

#include "formats/text/line_reader.h"

/* Any part may be missing. */
struct script_header {
	struct line thread_name;
	int32_t pid;
	int32_t tid;
	bool has_cpu;
	uint32_t cpu;
	uint64_t time;
	uint64_t period;
	struct line event;
	/* A tracepoint's fields, and then the one frame of a sample that has no stack. */
	struct line rest;
};

enum header_evidence {
	NO_HEADER,
	MAYBE_HEADER, /* a name and a number, as a folded stack also has */
	SURE_HEADER,
};

enum header_evidence script_header_parse(struct line line, struct script_header *header);
/* Takes a tracepoint's fields off `rest`, which leaves the frame. */
struct line script_header_take_fields(struct script_header *header);
