#include "formats/ctf/snapshot.h"

#include <errno.h>

#include "base/file.h"
#include "base/folder.h"

static struct ctf_packet_header header_at(const struct ctf_data_stream *stream, size_t offset)
{
	struct ctf_packet_header header;

	memcpy(&header, stream->packets.bytes.data + offset, sizeof(header));
	return header;
}

/* False if no data stream has a closed packet. */
static bool drop_oldest_packet(struct ctf_channel *channel, uint64_t *size)
{
	struct ctf_data_stream *oldest = NULL;

	vector_each(item, &channel->streams) {
		struct ctf_data_stream *stream = *item;

		if (stream->dropped.packets < stream->packets.counts.count &&
		    (!oldest || header_at(stream, stream->dropped.size).end <
					header_at(oldest, oldest->dropped.size).end))
			oldest = stream;
	}
	if (!oldest)
		return false;
	struct ctf_packet_header header = header_at(oldest, oldest->dropped.size);
	size_t dropped = header.packet_bits / 8;

	oldest->dropped.begin = header.number ? oldest->dropped.begin : header.begin;
	oldest->dropped.end = header.end;
	oldest->dropped.discarded = header.discarded;
	oldest->dropped.events += oldest->packets.counts.items[oldest->dropped.packets++];
	oldest->dropped.size += dropped;
	*size -= dropped;
	return true;
}

/*
 * Frees the dropped packets once they are a quarter of the stream's bytes, so each byte is moved
 * only a few times.
 */
static void compact_stream(struct ctf_data_stream *stream)
{
	struct ctf_packets *packets = &stream->packets;

	if (stream->dropped.size <= packets->bytes.size / 4)
		return;
	packets->bytes.size -= stream->dropped.size;
	packets->counts.count -= stream->dropped.packets;
	memmove(packets->bytes.data, packets->bytes.data + stream->dropped.size,
		packets->bytes.size);
	memmove(packets->counts.items, packets->counts.items + stream->dropped.packets,
		packets->counts.count * sizeof(uint32_t));
	packets->start -= stream->dropped.size;
	packets->offset += stream->dropped.size;
	stream->dropped.size = stream->dropped.packets = 0;
}

static void drop_beyond(struct ctf_channel *channel, uint64_t most_bytes)
{
	uint64_t size = 0;

	vector_each(stream, &channel->streams)
		size += (*stream)->packets.bytes.size - (*stream)->dropped.size;
	while (size > most_bytes && drop_oldest_packet(channel, &size))
		continue;
}

void ctf_snapshot_trim(struct ctf_channel *channel)
{
	drop_beyond(channel, channel->snapshot_size);
	vector_each(stream, &channel->streams)
		compact_stream(*stream);
}

/* What was dropped counts as discarded, between two empty packets at its begin and its end. */
static bool save_stream(const struct ctf_data_stream *stream, const uint8_t *uuid, int folder)
{
	const struct buffer *bytes = &stream->packets.bytes;
	AUTO_CLOSE int fd = folder_create_file(folder, stream->name);
	CLEANUP(ctf_packets_deinit) struct ctf_packets copy = { 0 };

	copy.header = header_at(stream, stream->dropped.size);
	memcpy(copy.header.uuid, uuid, CTF_UUID_SIZE);
	copy.header.number = 0;
	uint64_t missing = stream->dropped.events + stream->dropped.discarded;

	ctf_packets_add_first(&copy, missing ? stream->dropped.begin : copy.header.begin);
	copy.header.discarded = missing;
	if (missing)
		ctf_packets_add_empty(&copy, stream->dropped.end);
	for (size_t at = stream->dropped.size; at < bytes->size;) {
		struct ctf_packet_header header = header_at(stream, at);

		memcpy(header.uuid, uuid, CTF_UUID_SIZE);
		header.number = copy.header.number++;
		header.discarded += stream->dropped.events;
		buffer_append(&copy.bytes, &header, sizeof(header));
		buffer_append(&copy.bytes, bytes->data + at + sizeof(header),
			      header.packet_bits / 8 - sizeof(header));
		at += header.packet_bits / 8;
	}
	return fd >= 0 && file_write_all(fd, copy.bytes.data, copy.bytes.size) == copy.bytes.size;
}

/* The buffer is put back as it was, or each snapshot would push old events out of it. */
int ctf_snapshot_save(struct ctf_channel *channel, const uint8_t *uuid, int folder,
		      uint64_t most_bytes)
{
	LOCAL_VECTOR(struct ctf_data_stream, earlier);
	int failure = 0;

	vector_each(stream, &channel->streams) {
		vector_push(&earlier, **stream);
		ctf_packets_close(&(*stream)->packets, false);
	}
	drop_beyond(channel, most_bytes);
	for (size_t i = 0; i < earlier.count; i++) {
		struct ctf_data_stream *stream = channel->streams.items[i];

		ctf_packets_add_empty(&stream->packets, stream->packets.header.end);
		if (!failure && !save_stream(stream, uuid, folder))
			failure = errno;
		ctf_packets_rewind(&stream->packets, earlier.items[i].packets);
		stream->dropped = earlier.items[i].dropped;
	}
	return failure;
}
