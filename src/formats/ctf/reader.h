/* The events of all the CTF traces below some folders, merged by time. */
#pragma once

#include "base/heap.h"
#include "formats/ctf/stream.h"

/* All zeroes has no traces. */
struct ctf_reader {
	VECTOR(struct ctf_trace *) traces;
	VECTOR(struct ctf_file) files;
	VECTOR(struct ctf_stream) streams;
	heap_vector heap;
	bool has_started;
};

void ctf_reader_deinit(struct ctf_reader *reader);

/* Only before the first event is read. */
MUST_CHECK struct error *ctf_reader_add(struct ctf_reader *reader, const char *folder);
/* Valid until the next call. NULL at the end. */
const struct ctf_event *ctf_reader_next(struct ctf_reader *reader);
/* Says what the tracers have lost, as far as the traces have been read. */
void ctf_reader_report_losses(const struct ctf_reader *reader);
