/* Reads all the CTF traces below some folders, and merges their events by time. */
#pragma once

#include "base/heap.h"
#include "formats/ctf/stream.h"
#include "recording/embedded_files.h"

/* All zeroes has no traces. */
struct ctf_reader {
	VECTOR(struct ctf_trace *) traces;
	VECTOR(struct ctf_file) files;
	VECTOR(struct ctf_stream) streams;
	heap_vector heap;
	bool has_started;
	/* May be NULL. It gets each loss in its place among the events. */
	void (*accept_loss)(void *context, const struct ctf_loss *loss);
	void *context;
};

void ctf_reader_deinit(struct ctf_reader *reader);

/* Only before the first event is read. */
MUST_CHECK struct error *ctf_reader_add(struct ctf_reader *reader, const char *folder);
/* The same for files that a recording held, which it borrows. It warns of what it cannot read. */
void ctf_reader_add_stored(struct ctf_reader *reader, const char *recording,
			   const embedded_files *files);
/* From 1970 to the earliest zero of the traces' clocks. */
int64_t ctf_reader_clock_offset(const struct ctf_reader *reader);

/* Valid until the next call. NULL at the end. */
const struct ctf_event *ctf_reader_next(struct ctf_reader *reader);

struct ctf_losses {
	uint64_t events;
	uint64_t packets;
	bool may_lack_buffers; /* and not only some other room, which a file's name gives */
};

/* As far as the traces have been read. */
struct ctf_losses ctf_reader_losses(const struct ctf_reader *reader);
void ctf_report_losses(struct ctf_losses losses);
