/*
 * Writes one CTF trace.
 *
 * Each channel is a stream class, with a data stream (a file) for each CPU. A stream's timestamps
 * must not decrease, so the rare event that arrives after a later one goes to a further stream of
 * that CPU.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"
#include "formats/ctf/packets.h"

#define CTF_NO_EVENT UINT16_MAX
#define CTF_MOST_CPUS 8192

/*
 * The packets that a snapshot's buffer has dropped, which are still at the start of its bytes and
 * counts.
 */
struct ctf_dropped {
	size_t size;
	size_t packets;
	uint64_t events;    /* with those that have left memory */
	uint64_t discarded; /* events_discarded in the last dropped packet */
	uint64_t begin;
	uint64_t end;
};

struct ctf_data_stream {
	struct ctf_packets packets;
	struct ctf_data_stream *next; /* of the same CPU */
	char *name;
	int fd;
	uint64_t written_discards; /* the count in its last packet */
	struct ctf_dropped dropped;
};

struct ctf_channel {
	struct ctf_writer *writer;
	char *name;
	uint32_t id;
	uint64_t snapshot_size; /* 0 if it is written as it comes */
	struct map event_ids;	/* plus 1, by a hash of the description */
	VECTOR(struct ctf_data_stream *) by_cpu;
	VECTOR(struct ctf_data_stream *) streams;
	uint64_t kept_count;
	uint64_t lost_count;
	uint64_t unwritten_count; /* of those that are lost */
};

struct ctf_writer {
	struct ctf_identity identity;
	int folder; /* -1 while it only buffers for snapshots */
	struct buffer metadata;
	size_t written_metadata;
	VECTOR(struct ctf_channel *) channels;
	uint32_t cpu_limit;
	int failure; /* the errno of the last write that failed */
};

/* It takes over the folder, and borrows the name. */
struct ctf_writer *ctf_writer_create(struct ctf_identity identity, int folder);
void ctf_writer_destroy(struct ctf_writer *writer);

/* With a `snapshot_size` it keeps only about that many of the latest bytes, for snapshots. */
struct ctf_channel *ctf_writer_add_channel(struct ctf_writer *writer, const char *name,
					   const struct sonde_trace_field *contexts,
					   uint64_t snapshot_size);
/* Events that are described alike have one id. CTF_NO_EVENT if there are too many. */
uint16_t ctf_channel_event_id(struct ctf_channel *channel, const struct sonde_trace_event *event);
/* Counts events that were discarded just before the CPU's next event. */
void ctf_channel_count_lost(struct ctf_channel *channel, uint32_t cpu, uint64_t count);
/*
 * Adds a data stream with no events, for losses whose times may lie far ahead of what is being
 * written.
 */
struct ctf_data_stream *ctf_channel_add_loss_stream(struct ctf_channel *channel, const char *cause,
						    uint64_t time);
void ctf_channel_count_lost_in(struct ctf_channel *channel, struct ctf_data_stream *stream,
			       uint64_t count, uint64_t first_at, uint64_t last_at);

/* NULL if the event has been counted as lost instead. */
struct ctf_data_stream *ctf_channel_find_stream(struct ctf_channel *channel, uint32_t cpu,
						uint64_t time);

/*
 * Adds an event, and returns where its `size` bytes of contexts and fields go; or NULL, if it has
 * been counted as lost.
 */
static inline char *ctf_channel_add(struct ctf_channel *channel, uint32_t cpu, uint16_t id,
				    uint64_t time, size_t size)
{
	struct ctf_data_stream *stream = vector_at_or_zero(&channel->by_cpu, cpu);

	if (!stream || time < stream->packets.header.end)
		stream = ctf_channel_find_stream(channel, cpu, time);
	channel->kept_count += stream != NULL;
	return stream ? ctf_packets_add(&stream->packets, id, time, size) : NULL;
}

/*
 * A cursor for adding many of one CPU's events to its open packet. It is kept in registers, for
 * speed.
 */
struct ctf_burst {
	char *at;
	char *limit;
	uint64_t time;
	uint32_t count;
};

/* Just after an event has been added for that CPU. */
static inline struct ctf_burst ctf_burst_begin(const struct ctf_channel *channel, uint32_t cpu)
{
	const struct ctf_packets *packets = &channel->by_cpu.items[cpu]->packets;
	char *at = packets->bytes.data + packets->bytes.size;

	return (struct ctf_burst){ at, at + packets->room, packets->header.end, 0 };
}

/* As ctf_channel_add(), but NULL means only that the burst cannot take it. */
static inline char *ctf_burst_add(struct ctf_burst *burst, uint16_t id, uint64_t time, size_t size)
{
	char *start = burst->at;
	const uint32_t low_time = (uint32_t)time;

	if (sizeof(struct ctf_event_header) + size > (size_t)(burst->limit - start) ||
	    time - burst->time > INT32_MAX)
		return NULL;
	burst->at += sizeof(struct ctf_event_header) + size;
	burst->time = time;
	burst->count++;
	return mempcpy(mempcpy(start, &id, sizeof(id)), &low_time, sizeof(low_time));
}

static inline void ctf_burst_end(struct ctf_channel *channel, uint32_t cpu, struct ctf_burst burst)
{
	struct ctf_packets *packets = &channel->by_cpu.items[cpu]->packets;

	packets->bytes.size = (size_t)(burst.at - packets->bytes.data);
	packets->room = (size_t)(burst.limit - burst.at);
	packets->header.end = burst.time;
	packets->event_count += burst.count;
	channel->kept_count += burst.count;
}

/* Events that cannot be written are counted as lost, and `failure` says why. */
void ctf_writer_flush(struct ctf_writer *writer);
/*
 * Writes the snapshot buffers into an empty folder, as a trace of their own. Returns 0 or an errno.
 */
int ctf_writer_save_snapshot(struct ctf_writer *writer, int folder, uint64_t most_bytes);

/* For a stream with CTF_THREAD_FIELD, once the event at `place` is filled in: `thread` is its first
 * context. */
static inline void ctf_put_thread_first(char *place, const uint8_t *thread)
{
	char *start = place - sizeof(struct ctf_event_header);
	uint16_t id;
	uint32_t time;

	memcpy(&id, start, sizeof(id));
	memcpy(&time, start + sizeof(id), sizeof(time));
	start = mempcpy(start, thread, sizeof(uint32_t));
	memcpy(mempcpy(start, &id, sizeof(id)), &time, sizeof(time));
}

/* The same for an extended header, of which the first `size` bytes of the contexts are a part. */
static inline void ctf_put_identity_first(char *place, const uint8_t *contexts, size_t size)
{
	char *start = place - sizeof(struct ctf_event_header);

	memcpy(start + size, start, sizeof(struct ctf_event_header));
	memcpy(start, contexts, size);
}
