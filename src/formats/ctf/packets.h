/*
 * Builds the packets of one CTF data stream in memory.
 *
 * A write that is killed, or that fills the disk, stops at the edge of a page. So no packet crosses
 * a page, unless a single event needs it to, and the file is a valid stream at all times.
 */
#pragma once

#include <string.h>

#include "base/vector.h"
#include "formats/ctf/tsdl_writer.h"

#define CTF_PAGE ((size_t)4096)
/* A writer may overwrite so many bytes past the end of an event. */
#define SPARE_BYTES 32

struct ctf_packet_header {
	uint32_t magic;
	uint8_t uuid[CTF_UUID_SIZE];
	uint32_t stream_class;
	uint64_t instance;
	uint64_t begin;
	uint64_t end;
	uint64_t content_bits;
	uint64_t packet_bits;
	uint64_t number;
	uint64_t discarded;
	uint32_t cpu;
} __attribute__((packed));

struct ctf_event_header {
	uint16_t id;
	uint32_t time; /* its low bits */
} __attribute__((packed));

struct ctf_packets {
	struct ctf_packet_header
		header; /* of the open packet, or else the next; `end` is the last time */
	struct buffer bytes;
	uint64_t offset; /* of `bytes` in the file */
	size_t start;	 /* of the open packet, in the bytes */
	size_t room;	 /* that is left in it; 0 if none is open */
	bool is_open;
	uint32_t event_count;	 /* in it */
	VECTOR(uint32_t) counts; /* of the events in each closed packet among the bytes */
};

void ctf_packets_deinit(struct ctf_packets *packets);

/* Starts a packet that has room for `size` bytes of events. */
void ctf_packets_open(struct ctf_packets *packets, uint64_t time, size_t size);
/* With `pads`, the packet is padded to the end of its page. */
void ctf_packets_close(struct ctf_packets *packets, bool pads);
void ctf_packets_add_empty(struct ctf_packets *packets, uint64_t time);
/*
 * A reader takes the difference of events_discarded between two packets, so a file begins with an
 * empty packet in which it is 0.
 */
void ctf_packets_add_first(struct ctf_packets *packets, uint64_t time);
/* Undoes all that was opened, added or closed since `earlier` was copied from it. */
void ctf_packets_rewind(struct ctf_packets *packets, struct ctf_packets earlier);

/* Writes an event's header, and returns where its `size` bytes go. Times must not decrease. */
static inline char *ctf_packets_add(struct ctf_packets *packets, uint16_t id, uint64_t time,
				    size_t size)
{
	const struct ctf_event_header header = { id, (uint32_t)time };

	size += sizeof(header);
	if (size > packets->room || time - packets->header.end > INT32_MAX)
		ctf_packets_open(packets, time, size);
	char *start = packets->bytes.data + packets->bytes.size;

	packets->header.end = time;
	packets->event_count++;
	packets->room -= size;
	packets->bytes.size += size;
	memcpy(start, &header, sizeof(header));
	return start + sizeof(header);
}
