#include "formats/ctf/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/folder.h"
#include "formats/ctf/metadata.h"
#include "formats/ctf/snapshot.h"

#define FEWEST_CPUS 1024
#define MOST_STREAMS_OF_A_CPU 256
/* Readers must still accept the metadata, however many events programs declare. */
#define LARGEST_METADATA (16 * MIB)
#define METADATA_DRAFT ".metadata"

static void choose_uuid(struct ctf_identity *identity)
{
	uint64_t now = clock_now();

	memcpy(identity->uuid, &now, sizeof(now));
	(void)!getrandom(identity->uuid, sizeof(identity->uuid), GRND_NONBLOCK);
}

struct ctf_writer *ctf_writer_create(struct ctf_identity identity, int folder)
{
	struct ctf_writer *writer = NEW(struct ctf_writer);

	*writer = (struct ctf_writer){ identity, .folder = folder };
	/* A container may be told of fewer CPUs than it runs on. */
	writer->cpu_limit =
		(uint32_t)MIN(MAX(sysconf(_SC_NPROCESSORS_CONF), FEWEST_CPUS), CTF_MOST_CPUS);
	choose_uuid(&writer->identity);
	return writer;
}

void ctf_writer_destroy(struct ctf_writer *writer)
{
	if (!writer)
		return;
	vector_each(channel, &writer->channels) {
		vector_each(stream, &(*channel)->streams) {
			ctf_packets_deinit(&(*stream)->packets);
			file_close(&(*stream)->fd);
			free((*stream)->name);
			free(*stream);
		}
		vector_deinit(&(*channel)->streams);
		vector_deinit(&(*channel)->by_cpu);
		map_deinit(&(*channel)->event_ids);
		free((*channel)->name);
		free(*channel);
	}
	vector_deinit(&writer->channels);
	buffer_deinit(&writer->metadata);
	file_close(&writer->folder);
	free(writer);
}

struct ctf_channel *ctf_writer_add_channel(struct ctf_writer *writer, const char *name,
					   const struct sonde_trace_field *contexts,
					   uint64_t snapshot_size)
{
	struct ctf_channel *channel = NEW(struct ctf_channel);

	*channel =
		(struct ctf_channel){ writer, string_copy(name), (uint32_t)writer->channels.count,
				      .snapshot_size = snapshot_size };
	vector_push(&writer->channels, channel);
	ctf_describe_stream(&writer->identity, channel->id, contexts, &writer->metadata);
	return channel;
}

uint16_t ctf_channel_event_id(struct ctf_channel *channel, const struct sonde_trace_event *event)
{
	LOCAL_BUFFER(text);

	ctf_describe_event(event, &text);
	uint64_t key = hash_bytes(text.data, text.size);
	uintptr_t id = channel->event_ids.count;

	if (map_get(&channel->event_ids, key))
		return (uint16_t)((uintptr_t)map_get(&channel->event_ids, key) - 1);
	if (id == CTF_NO_EVENT || channel->writer->metadata.size + text.size > LARGEST_METADATA)
		return CTF_NO_EVENT;
	map_put(&channel->event_ids, key, (void *)(id + 1));
	buffer_format(&channel->writer->metadata,
		      "\nevent {\n\tid = %" PRIuPTR ";\n\tstream_id = %" PRIu32 ";\n%s", id,
		      channel->id, buffer_text(&text));
	return (uint16_t)id;
}

static struct ctf_data_stream *add_stream(struct ctf_channel *channel, uint32_t cpu, size_t rank,
					  uint64_t time)
{
	struct ctf_data_stream *stream = NEW(struct ctf_data_stream);
	struct ctf_packet_header *header = &stream->packets.header;

	stream->fd = -1;
	stream->name = rank ? string_format("%s_%" PRIu32 ".%zu", channel->name, cpu, rank)
			    : string_format("%s_%" PRIu32, channel->name, cpu);
	*header = (struct ctf_packet_header){ CTF_PACKET_MAGIC, .stream_class = channel->id,
					      .instance = rank * CTF_MOST_CPUS + cpu, .cpu = cpu };
	memcpy(header->uuid, channel->writer->identity.uuid, sizeof(header->uuid));
	ctf_packets_add_first(&stream->packets, time);
	vector_push(&channel->streams, stream);
	return stream;
}

static struct ctf_data_stream **first_stream_of(struct ctf_channel *channel, uint32_t cpu)
{
	return vector_slot(&channel->by_cpu, cpu);
}

struct ctf_data_stream *ctf_channel_find_stream(struct ctf_channel *channel, uint32_t cpu,
						uint64_t time)
{
	struct ctf_data_stream **place =
		cpu < channel->writer->cpu_limit ? first_stream_of(channel, cpu) : NULL;

	for (size_t rank = 0; place && rank < MOST_STREAMS_OF_A_CPU;
	     rank++, place = &(*place)->next) {
		if (!*place)
			*place = add_stream(channel, cpu, rank, time);
		if ((*place)->packets.header.end <= time)
			return *place;
	}
	ctf_channel_count_lost(channel, 0, 1);
	return NULL;
}

void ctf_channel_count_lost(struct ctf_channel *channel, uint32_t cpu, uint64_t count)
{
	if (!count)
		return;
	cpu = cpu < channel->writer->cpu_limit ? cpu : 0;
	struct ctf_data_stream **place = first_stream_of(channel, cpu);

	if (!*place)
		*place = add_stream(channel, cpu, 0, clock_now());
	(*place)->packets.header.discarded += count;
	channel->lost_count += count;
}

struct ctf_data_stream *ctf_channel_add_loss_stream(struct ctf_channel *channel, const char *cause,
						    uint64_t time)
{
	struct ctf_data_stream *stream =
		add_stream(channel, 0, MOST_STREAMS_OF_A_CPU + channel->streams.count, time);

	free(stream->name);
	stream->name = string_format("%s" CTF_LOSS_FILE_MARK "%s", channel->name, cause);
	return stream;
}

/* A reader places a loss between the ends of two packets. */
void ctf_channel_count_lost_in(struct ctf_channel *channel, struct ctf_data_stream *stream,
			       uint64_t count, uint64_t first_at, uint64_t last_at)
{
	struct ctf_packets *packets = &stream->packets;

	if (first_at > packets->header.end)
		ctf_packets_add_empty(packets, first_at);
	packets->header.discarded += count;
	ctf_packets_add_empty(packets, MAX(last_at, packets->header.end));
	channel->lost_count += count;
}

static bool write_metadata(const struct ctf_writer *writer, const struct ctf_identity *identity,
			   int folder)
{
	LOCAL_BUFFER(text);

	ctf_describe_trace(identity, &text);
	buffer_append(&text, writer->metadata.data, writer->metadata.size);
	unlinkat(folder, METADATA_DRAFT, 0);
	AUTO_CLOSE int fd = folder_create_file(folder, METADATA_DRAFT);

	return fd >= 0 && file_write_all(fd, text.data, text.size) == text.size &&
	       !renameat(folder, METADATA_DRAFT, folder, "metadata");
}

/*
 * Truncates the file after a failed write. Its last page's spare room, if any, can still take the
 * count of lost events.
 */
static void roll_back_write(struct ctf_channel *channel, struct ctf_data_stream *stream)
{
	struct ctf_packets *packets = &stream->packets;
	uint64_t count = 0;

	vector_each(events, &packets->counts)
		count += *events;
	(void)!ftruncate(stream->fd, (off_t)packets->offset);
	packets->header.number -= packets->counts.count;
	packets->header.discarded += count;
	channel->kept_count -= count;
	channel->lost_count += count;
	channel->unwritten_count += count;
}

static void write_stream(struct ctf_channel *channel, struct ctf_data_stream *stream,
			 bool has_metadata)
{
	struct ctf_packets *packets = &stream->packets;
	uint64_t discarded = packets->header.discarded;

	if (!packets->is_open && discarded != stream->written_discards)
		ctf_packets_open(packets, packets->header.end, 0);
	ctf_packets_close(packets, false);
	if (!packets->bytes.size)
		return;
	if (stream->fd < 0 && has_metadata)
		stream->fd = folder_create_file(channel->writer->folder, stream->name);
	if (has_metadata && stream->fd >= 0 &&
	    lseek(stream->fd, (off_t)packets->offset, SEEK_SET) >= 0 &&
	    file_write_all(stream->fd, packets->bytes.data, packets->bytes.size) ==
		    packets->bytes.size) {
		packets->offset += packets->bytes.size;
		stream->written_discards = discarded;
	} else {
		channel->writer->failure = has_metadata ? errno : channel->writer->failure;
		roll_back_write(channel, stream);
	}
	packets->bytes.size = packets->counts.count = 0;
	if (!packets->offset)
		ctf_packets_add_first(packets, packets->header.end);
}

void ctf_writer_flush(struct ctf_writer *writer)
{
	if (writer->folder >= 0 && writer->written_metadata != writer->metadata.size) {
		if (write_metadata(writer, &writer->identity, writer->folder))
			writer->written_metadata = writer->metadata.size;
		else
			writer->failure = errno;
	}
	vector_each(channel, &writer->channels) {
		if ((*channel)->snapshot_size) {
			ctf_snapshot_trim(*channel);
			continue;
		}
		vector_each(stream, &(*channel)->streams)
			write_stream(*channel, *stream,
				     writer->written_metadata == writer->metadata.size);
	}
}

int ctf_writer_save_snapshot(struct ctf_writer *writer, int folder, uint64_t most_bytes)
{
	struct ctf_identity identity = writer->identity;

	choose_uuid(&identity);
	int failure = write_metadata(writer, &identity, folder) ? 0 : errno;

	vector_each(channel, &writer->channels)
		failure = failure ? failure
				  : ctf_snapshot_save(*channel, identity.uuid, folder,
						      most_bytes / writer->channels.count);
	return failure;
}
