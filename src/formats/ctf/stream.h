/* The packets and events of one stream of a CTF trace, which may lie in several files. */
#pragma once

#include "formats/ctf/decoder.h"
#include "formats/ctf/thread_identity.h"

struct ctf_trace {
	struct ctf_metadata metadata;
	const char *origin; /* the host, and the process if it is one process's; may be empty */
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
	struct ctf_event event;
};

/* In nanoseconds since 1970. */
int64_t ctf_clock_time(const struct ctf_clock *clock, uint64_t cycles);

/* Sets the file's roles. */
void ctf_file_identify(struct ctf_file *file);

/* Borrows the files, which lie side by side. */
void ctf_stream_init(struct ctf_stream *stream, const struct ctf_file *first,
		     const struct ctf_file *last);
void ctf_stream_deinit(struct ctf_stream *stream);
/* Reads the next event. At damage it warns, and goes on with the next packet or file. */
bool ctf_stream_advance(struct ctf_stream *stream);
