/* Decodes the records that have been copied from a chunk, and writes them as CTF events. */
#include "trace/catalog.h"
#include "trace/drainer/pool_reader.h"

/*
 * In nanoseconds: a shorter gap between two events means that their thread kept the CPU. If another
 * thread did run in it, that thread's event goes to a further stream file.
 */
#define SHORTEST_PREEMPTION 400

static void note_thread(struct chunk_slice *slice, struct cursor record)
{
	struct pool_reader *pool = slice->pool;
	struct chunk_cursor *cursor = &pool->cursors.items[slice->chunk];
	struct thread_record thread = { 0 };

	if (record.left == sizeof(thread))
		memcpy(&thread, record.next, sizeof(thread));
	pool_reader_set_thread(pool, cursor, &thread);
}

bool chunk_slice_advance(struct chunk_slice *slice)
{
	struct record_header *next = &slice->next;

	while (slice->left && slice->records.left >= sizeof(*next)) {
		memcpy(next, slice->records.next, sizeof(*next));
		if (next->size < sizeof(*next) || next->size > slice->records.left)
			break;
		if (next->event != THREAD_RECORD)
			return true;
		note_thread(slice, cursor_over(slice->records.next + sizeof(*next),
					       next->size - sizeof(*next)));
		cursor_bytes(&slice->records, next->size);
	}
	slice->pool->damage_count += slice->left != 0;
	pool_reader_count_unusable(slice->pool, slice->left);
	return false;
}

static void parse_event_class(struct pool_reader *pool, struct pool_event *event)
{
	struct sonde_trace_event description;

	event->is_parsed = true;
	if (!catalog_parse_entry(event->entry, &pool->arena, &description))
		return;
	event->id = ctf_channel_event_id(pool->sink->channel, &description);
	event->fields = event->id == CTF_NO_EVENT ? NULL : description.fields;
	const struct sonde_trace_field *field = description.fields;

	for (; field->kind && field->kind <= SONDE_KIND_FLOAT; field++)
		event->fixed_size += field->flags & SONDE_FLAG_UNWRITTEN ? 0 : field->size;
	if (event->fields &&
	    (!field->kind || (field->kind == SONDE_KIND_STRING && !field->flags && !field[1].kind)))
		event->shape = field->kind ? SHAPE_LAST_IS_STRING : SHAPE_NUMBERS;
}

/* Whether a string of up to 8 bytes has its first zero in its last byte. All 8 must be readable. */
static inline bool is_short_string(const uint8_t *text, size_t size)
{
	const uint64_t ones = UINT64_MAX / UINT8_MAX;
	uint64_t word;

	memcpy(&word, text, sizeof(word));
	uint64_t zeroes = (word - ones) & ~word & ones << 7;

	return zeroes && (size_t)__builtin_ctzll(zeroes) / 8 + 1 == size;
}

static __attribute__((noinline)) bool is_whole_in_general(const struct pool_event *event,
							  struct span payload)
{
	return event->fields &&
	       payload_is_whole(event->fields, cursor_over(payload.data, payload.size));
}

static inline bool is_whole(const struct pool_event *event, struct span payload)
{
	if (event->shape == SHAPE_NUMBERS)
		return payload.size == event->fixed_size;
	if (event->shape == SHAPE_LAST_IS_STRING &&
	    payload.size - event->fixed_size <= sizeof(uint64_t))
		return is_short_string(payload.data + event->fixed_size,
				       payload.size - event->fixed_size);
	return is_whole_in_general(event, payload);
}

/* The sizes and offsets by which one thread's records become CTF events. */
struct conversion {
	const uint8_t *contexts;
	size_t contexts_size;
	int caller_offset;
	size_t skipped;	    /* bytes before a record's payload */
	size_t header_size; /* how many bytes of the contexts go before the event's id */
};

/* May copy up to SPARE_BYTES too many, for which both buffers have room. */
static inline void copy_roughly(char *to, const uint8_t *from, size_t size)
{
	memcpy(to, from, SPARE_BYTES / 2);
	if (size > SPARE_BYTES / 2)
		memcpy(to + SPARE_BYTES / 2, from + SPARE_BYTES / 2, SPARE_BYTES / 2);
	if (size > SPARE_BYTES)
		memcpy(to, from, size);
}

static inline void fill_event(char *place, struct conversion how, struct span payload)
{
	if (how.contexts_size > how.header_size)
		copy_roughly(place, how.contexts, how.contexts_size);
	if (how.caller_offset >= 0)
		memcpy(place + how.caller_offset, payload.data - sizeof(uint64_t),
		       sizeof(uint64_t));
	copy_roughly(place + how.contexts_size, payload.data, payload.size);
	if (how.header_size == sizeof(uint32_t))
		ctf_put_thread_first(place, how.contexts);
	else if (how.header_size)
		ctf_put_identity_first(place, how.contexts, how.header_size);
}

/* Writes the slice's next record. False if the event is lost. */
static bool write_event(struct chunk_slice *slice, struct conversion how, uint64_t time)
{
	struct pool_reader *pool = slice->pool;
	const struct record_header *header = &slice->next;
	struct pool_event *event =
		header->event < pool->events.count ? &pool->events.items[header->event] : NULL;
	struct span payload = { slice->records.next + how.skipped, header->size - how.skipped };

	slice->records.next += header->size;
	slice->records.left -= header->size;
	slice->left--;
	if (event && !event->is_parsed)
		parse_event_class(pool, event);
	if (!event || header->size < how.skipped || !is_whole(event, payload) ||
	    !how.contexts_size) {
		pool_reader_count_unusable(pool, 1);
		return false;
	}
	char *place = ctf_channel_add(pool->sink->channel, header->cpu, event->id, time,
				      how.contexts_size + payload.size);

	if (place)
		fill_event(place, how, payload);
	pool->last_cpu = header->cpu;
	return place;
}

/*
 * The fast loop: writes the records that follow, until one needs write_event(). Only each CPU's
 * events need be in order, so it goes on past `last_time` while the thread has kept the CPU.
 */
static inline __attribute__((always_inline)) void write_burst(struct chunk_slice *slice,
							      struct conversion how,
							      struct clock_segment clock,
							      uint64_t last_time)
{
	const struct pool_reader *pool = slice->pool;
	const struct pool_event *events = pool->events.items;
	const size_t event_count = pool->events.count;
	const uint32_t cpu = pool->last_cpu;
	struct ctf_burst burst = ctf_burst_begin(pool->sink->channel, cpu);
	const uint8_t *at = slice->records.next;
	const uint8_t *end = at + slice->records.left;

	for (uint64_t left = slice->left; left; left--) {
		struct record_header header;

		memcpy(&header, at, sizeof(header));
		struct span payload = { at + how.skipped, header.size - how.skipped };
		uint64_t time = clock_segment_time(clock, header.time);

		if (header.size < how.skipped || header.size > (size_t)(end - at) ||
		    header.event >= event_count || header.cpu != cpu ||
		    !clock_segment_covers(clock, header.time) ||
		    (time - burst.time > SHORTEST_PREEMPTION && time > last_time) ||
		    !is_whole(&events[header.event], payload))
			break;
		char *place = ctf_burst_add(&burst, events[header.event].id, time,
					    how.contexts_size + payload.size);

		if (!place)
			break;
		fill_event(place, how, payload);
		at += header.size;
	}
	slice->records = cursor_over(at, (size_t)(end - at));
	slice->left -= burst.count;
	ctf_burst_end(pool->sink->channel, cpu, burst);
}

/* A channel with no contexts has a loop of its own, in which all the sizes are constants. */
static __attribute__((noinline)) void write_plain_burst(struct chunk_slice *slice,
							const uint8_t *contexts,
							struct clock_segment clock,
							uint64_t last_time)
{
	uint8_t thread[SPARE_BYTES] = { 0 };

	memcpy(thread, contexts, sizeof(uint32_t));
	write_burst(slice,
		    (struct conversion){ thread, sizeof(uint32_t), -1, sizeof(struct record_header),
					 sizeof(uint32_t) },
		    clock, last_time);
}

bool chunk_slice_write_until(struct chunk_slice *slice, struct cycle_clock *clock, int64_t *time,
			     int64_t last_time)
{
	struct thread_contexts *own = &slice->pool->cursors.items[slice->chunk].contexts;
	int caller_offset = slice->pool->sink->contexts.caller_offset;

	do {
		const struct conversion how = { own->bytes, own->size, own->caller_offset,
						sizeof(struct record_header) +
							(caller_offset < 0 ? 0 : sizeof(uint64_t)),
						own->header_size };
		bool is_written = write_event(slice, how, (uint64_t)*time);

		if (is_written && own->needs_identity_once)
			thread_contexts_drop_identity(own);
		else if (is_written && own->size == sizeof(uint32_t) && own->header_size)
			write_plain_burst(slice, own->bytes, clock->last_used, (uint64_t)last_time);
		else if (is_written)
			write_burst(slice, how, clock->last_used, (uint64_t)last_time);
		if (!chunk_slice_advance(slice))
			return false;
		*time = (int64_t)cycle_clock_time(clock, slice->next.time);
	} while (*time <= last_time);
	return true;
}
