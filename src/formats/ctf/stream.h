/* Reads the packets and events of one CTF data stream, which may be split over several files. */
#pragma once

#include "formats/ctf/clock_steps.h"
#include "formats/ctf/decoder.h"
#include "formats/ctf/thread_identity.h"

#define CTF_NO_TIME INT64_MIN

struct ctf_trace {
	struct ctf_metadata metadata;
	const char *origin; /* "HOST:NAME:(PID)" as babeltrace2 prints it, in part or empty */
	const struct ctf_clock_steps *clock_steps; /* or NULL */
};

struct ctf_file {
	const struct ctf_trace *trace;
	char *path;
	struct span bytes;
	bool is_mapped;
	/* From its first packet: */
	uint64_t roles[CTF_ROLE_COUNT];
};

struct ctf_event {
	const struct ctf_trace *trace;
	const struct ctf_event_class *class;
	bool has_time;
	int32_t tid;					 /* from its header, or -1 */
	struct ctf_thread_identity identity;		 /* the same, or zeroes */
	int64_t time;					 /* in nanoseconds since 1970 */
	const struct ctf_value *scopes[CTF_SCOPE_COUNT]; /* each a struct, or NULL; no headers */
};

/* What the tracer discarded, as a packet's counters show it. */
struct ctf_loss {
	bool is_of_packets; /* else of events */
	uint64_t count;
	int64_t begin; /* either may be CTF_NO_TIME */
	int64_t end;
	const struct ctf_file *file;
	const struct ctf_event
		*event; /* with no class: its place in time, and the packet's context */
};

struct ctf_stream {
	const struct ctf_file *file;
	const struct ctf_file *last_file;
	size_t next_packet; /* its offset */
	const struct ctf_stream_class *class;
	struct ctf_decoder decoder;
	ctf_values packet_values;
	ctf_values event_values;
	uint64_t discarded; /* as the last packet counts */
	uint64_t lost_count;
	uint64_t next_number;
	uint64_t missing_packets;
	bool has_begun;
	int64_t last_end; /* of the last packet, or CTF_NO_TIME */
	struct ctf_loss losses[2];
	size_t loss_count; /* if there are any, they stand in place of the event */
	struct ctf_event event;
};

/* In nanoseconds since 1970. */
int64_t ctf_clock_time(const struct ctf_clock *clock, uint64_t cycles);

/* What the wall clock read at a time of the trace. False if a step leaves that in doubt. */
bool ctf_wall_time(const struct ctf_trace *trace, int64_t time, int64_t *wall_time);

/* Reads the first packet's header and context into the file's `roles`. */
void ctf_file_identify(struct ctf_file *file);

/* Borrows the files, which are consecutive in one array. */
void ctf_stream_init(struct ctf_stream *stream, const struct ctf_file *first,
		     const struct ctf_file *last);
void ctf_stream_deinit(struct ctf_stream *stream);
/* Reads the next event or losses. At damage it warns, and goes on with the next packet or file. */
bool ctf_stream_advance(struct ctf_stream *stream);
