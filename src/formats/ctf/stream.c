#include "formats/ctf/stream.h"

#include "base/clock.h"
#include "base/message.h"

#define NOT_GIVEN UINT64_MAX

void ctf_stream_init(struct ctf_stream *stream, const struct ctf_file *first,
		     const struct ctf_file *last)
{
	*stream = (struct ctf_stream){ first, last, .last_end = CTF_NO_TIME,
				       .decoder.slots = NEW_ARRAY(
					       uint64_t, first->trace->metadata.slot_count + 1) };
}

void ctf_stream_deinit(struct ctf_stream *stream)
{
	free(stream->decoder.slots);
	vector_deinit(&stream->packet_values);
	vector_deinit(&stream->event_values);
}

static const struct ctf_stream_class *class_of(const struct ctf_metadata *metadata, uint64_t id)
{
	vector_each(class, &metadata->streams) {
		if (class->id == id || id == NOT_GIVEN)
			return class;
	}
	return NULL;
}

/* Decodes a packet's header and context, or sets the decoder's fault. */
static void read_packet_start(struct ctf_stream *stream)
{
	const struct ctf_metadata *metadata = &stream->file->trace->metadata;
	struct ctf_decoder *decoder = &stream->decoder;
	uint64_t *roles = decoder->roles;

	decoder->packet = stream->file->bytes.data + stream->next_packet;
	decoder->position = 0;
	decoder->end = 8 * (stream->file->bytes.size - stream->next_packet);
	roles[CTF_MAGIC] = CTF_PACKET_MAGIC;
	roles[CTF_STREAM_CLASS] = roles[CTF_STREAM_INSTANCE] = roles[CTF_CONTENT_SIZE] =
		roles[CTF_PACKET_SIZE] = roles[CTF_PACKET_NUMBER] = roles[CTF_THREAD] =
			roles[CTF_PACKET_END] = NOT_GIVEN;
	ctf_decode(decoder, metadata->packet_header, &stream->packet_values);
	stream->packet_values.count = 0;
	stream->class = class_of(metadata, roles[CTF_STREAM_CLASS]);
	if ((uint32_t)roles[CTF_MAGIC] != CTF_PACKET_MAGIC || !stream->class)
		decoder->fault = "no packet of this trace starts there";
	else
		ctf_decode(decoder, stream->class->scopes[CTF_PACKET_CONTEXT],
			   &stream->packet_values);
}

void ctf_file_identify(struct ctf_file *file)
{
	CLEANUP(ctf_stream_deinit) struct ctf_stream stream;

	ctf_stream_init(&stream, file, file);
	read_packet_start(&stream);
	memcpy(file->roles, stream.decoder.roles, sizeof(file->roles));
}

/* The loss lies between the last packet's end and `end`. */
static void add_loss(struct ctf_stream *stream, bool is_of_packets, uint64_t count, int64_t end)
{
	if (!count)
		return;
	*(is_of_packets ? &stream->missing_packets : &stream->lost_count) += count;
	stream->losses[stream->loss_count++] =
		(struct ctf_loss){ is_of_packets, count,	stream->last_end,
				   end,		  stream->file, &stream->event };
}

/* A packet counts the events that were discarded up to its end. One that was never closed has none.
 */
static void count_losses(struct ctf_stream *stream)
{
	const uint64_t *roles = stream->decoder.roles;
	unsigned size = stream->class->discarded_size;
	const struct ctf_clock *clock = stream->class->clock;
	bool has_bounds = clock && roles[CTF_PACKET_END] != NOT_GIVEN;
	int64_t begin = clock ? ctf_clock_time(clock, roles[CTF_TIME]) : 0;
	int64_t end = has_bounds && roles[CTF_PACKET_END] >= roles[CTF_TIME]
			      ? ctf_clock_time(clock, roles[CTF_PACKET_END])
			      : CTF_NO_TIME;

	if (size)
		add_loss(stream, false,
			 (roles[CTF_DISCARDED] - stream->discarded) & UINT64_MAX >> (64 - size),
			 end);
	stream->discarded = roles[CTF_DISCARDED];
	if (stream->has_begun && roles[CTF_PACKET_NUMBER] != NOT_GIVEN)
		add_loss(stream, true,
			 roles[CTF_PACKET_NUMBER] -
				 MIN(roles[CTF_PACKET_NUMBER], stream->next_number),
			 has_bounds ? begin : CTF_NO_TIME);
	stream->event.time = stream->last_end != CTF_NO_TIME ? MIN(stream->last_end, begin) : begin;
	stream->last_end = end;
	stream->next_number = roles[CTF_PACKET_NUMBER] + 1;
	stream->has_begun = true;
}

static void report_fault(struct ctf_stream *stream)
{
	struct ctf_decoder *decoder = &stream->decoder;

	message("%s is damaged or unfinished in the packet at byte %zu, so events are missing: %s",
		stream->file->path, (size_t)(decoder->packet - stream->file->bytes.data),
		TAKE(decoder->fault));
	decoder->position = decoder->end = 0;
}

/* Snapshots of one session overlap, and each packet counts once. */
static bool is_repeated(const struct ctf_stream *stream, uint64_t earlier_time)
{
	const uint64_t *roles = stream->decoder.roles;

	return stream->has_begun && roles[CTF_PACKET_NUMBER] < stream->next_number &&
	       roles[CTF_TIME] <= earlier_time && stream->class->clock;
}

/* Removes the fields that have roles from a packet's context. NULL if no other is left. */
static const struct ctf_value *without_roles(ctf_values *context)
{
	struct ctf_value *structure = context->items;
	size_t kept = 1;

	if (!context->count)
		return NULL;
	for (const struct ctf_value *member = structure + 1, *next;
	     member < structure + context->count; member = next) {
		next = ctf_value_after(member);
		if (member->type->role) {
			structure->number--;
			continue;
		}
		memmove(structure + kept, member, (size_t)(next - member) * sizeof(*member));
		kept += (size_t)(next - member);
	}
	return structure->number ? structure : NULL;
}

static void open_packet(struct ctf_stream *stream)
{
	struct ctf_decoder *decoder = &stream->decoder;
	const uint64_t *roles = decoder->roles;
	uint64_t earlier_time = roles[CTF_TIME];

	read_packet_start(stream);
	uint64_t whole = roles[CTF_PACKET_SIZE] != NOT_GIVEN	? roles[CTF_PACKET_SIZE]
			 : roles[CTF_CONTENT_SIZE] != NOT_GIVEN ? roles[CTF_CONTENT_SIZE]
								: decoder->end;
	uint64_t content = roles[CTF_CONTENT_SIZE] != NOT_GIVEN ? roles[CTF_CONTENT_SIZE] : whole;

	if (!decoder->fault && (content > whole || content < decoder->position || whole < 8))
		decoder->fault = "its sizes make no sense";
	if (decoder->fault) {
		stream->next_packet = stream->file->bytes.size;
		report_fault(stream);
		return;
	}
	if (content > decoder->end)
		message("%s ends inside a packet, so its last events are missing",
			stream->file->path);
	stream->next_packet += (MIN(whole, decoder->end) + 7) / 8;
	decoder->end = MIN(content, decoder->end);
	stream->event = (struct ctf_event){ stream->file->trace, .has_time = stream->class->clock };
	stream->event.scopes[CTF_PACKET_CONTEXT] = without_roles(&stream->packet_values);
	if (is_repeated(stream, earlier_time)) {
		decoder->roles[CTF_TIME] = earlier_time;
		decoder->position = decoder->end;
	} else {
		count_losses(stream);
	}
}

int64_t ctf_clock_time(const struct ctf_clock *clock, uint64_t cycles)
{
	__int128 since = (__int128)clock->offset + cycles;

	if (clock->frequency != SECOND)
		since = since * SECOND / clock->frequency;
	return (int64_t)((__int128)clock->offset_seconds * SECOND + since);
}

bool ctf_wall_time(const struct ctf_trace *trace, int64_t time, int64_t *wall_time)
{
	uint64_t offset;

	*wall_time = time;
	if (!trace->clock_steps)
		return true;
	uint64_t since_zero =
		(uint64_t)time - (uint64_t)ctf_clock_time(trace->metadata.clocks.items, 0);
	bool is_sure = ctf_clock_steps_offset_at(trace->clock_steps, since_zero, &offset);

	*wall_time = (int64_t)(since_zero + offset);
	return is_sure;
}

static bool read_event(struct ctf_stream *stream)
{
	struct ctf_decoder *decoder = &stream->decoder;
	struct ctf_event *event = &stream->event;
	ctf_values *values = &stream->event_values;
	uint64_t start = decoder->position;
	size_t firsts[CTF_SCOPE_COUNT + 1];

	decoder->roles[CTF_PROCESS_IDENTITY] = decoder->roles[CTF_THREAD_IDENTITY] = 0;
	ctf_decode(decoder, stream->class->scopes[CTF_EVENT_HEADER], values);
	values->count = 0;
	event->class = map_get(&stream->class->events, decoder->roles[CTF_EVENT_CLASS]);
	for (size_t scope = CTF_STREAM_CONTEXT; scope < CTF_SCOPE_COUNT && event->class; scope++) {
		firsts[scope] = values->count;
		ctf_decode(decoder,
			   scope == CTF_STREAM_CONTEXT ? stream->class->scopes[scope]
						       : event->class->scopes[scope],
			   values);
		firsts[scope + 1] = values->count;
	}
	if (decoder->fault || !event->class || decoder->position == start) {
		decoder->fault =
			decoder->fault ? decoder->fault : "the metadata does not describe an event";
		report_fault(stream);
		return false;
	}
	for (size_t scope = CTF_STREAM_CONTEXT; scope < CTF_SCOPE_COUNT; scope++)
		event->scopes[scope] =
			firsts[scope] < firsts[scope + 1] ? values->items + firsts[scope] : NULL;
	event->tid = (int32_t)decoder->roles[CTF_THREAD];
	event->identity = ctf_thread_identity_from(decoder->roles[CTF_PROCESS_IDENTITY],
						   decoder->roles[CTF_THREAD_IDENTITY]);
	event->time = event->has_time
			      ? ctf_clock_time(stream->class->clock, decoder->roles[CTF_TIME])
			      : 0;
	return true;
}

bool ctf_stream_advance(struct ctf_stream *stream)
{
	for (stream->loss_count = 0; !stream->loss_count;) {
		if (stream->decoder.position < stream->decoder.end) {
			if (read_event(stream))
				return true;
		} else if (stream->next_packet < stream->file->bytes.size) {
			open_packet(stream);
		} else if (stream->file < stream->last_file) {
			stream->file++;
			stream->next_packet = 0;
		} else {
			return false;
		}
	}
	return true;
}
