/* Decodes the records that have been copied from a chunk, and writes them as CTF events. */
#include "trace/catalog.h"
#include "trace/drainer/pool_reader.h"

/*
 * In nanoseconds: a shorter gap between two events means that their thread kept the CPU. If another
 * thread did run in it, that thread's event goes to a further stream file.
 */
#define SHORTEST_PREEMPTION 400

static void note_thread(struct stretch *stretch, struct cursor record)
{
	struct pool_reader *pool = stretch->pool;
	struct chunk_cursor *cursor = &pool->cursors.items[stretch->chunk];
	struct thread_record thread = { 0 };

	if (record.left == sizeof(thread))
		memcpy(&thread, record.next, sizeof(thread));
	pool_reader_set_thread(pool, cursor, &thread);
}

bool stretch_advance(struct stretch *stretch)
{
	struct record_header *next = &stretch->next;

	while (stretch->left && stretch->records.left >= sizeof(*next)) {
		memcpy(next, stretch->records.next, sizeof(*next));
		if (next->size < sizeof(*next) || next->size > stretch->records.left)
			break;
		if (next->event != THREAD_RECORD)
			return true;
		note_thread(stretch, cursor_over(stretch->records.next + sizeof(*next),
						 next->size - sizeof(*next)));
		cursor_bytes(&stretch->records, next->size);
	}
	stretch->pool->damage_count += stretch->left != 0;
	pool_reader_count_unusable(stretch->pool, stretch->left);
	return false;
}

static void meet(struct pool_reader *pool, struct pool_event *event)
{
	struct sonde_trace_event description;

	event->was_met = true;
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
static bool write_event(struct stretch *stretch, struct conversion how, uint64_t time)
{
	struct pool_reader *pool = stretch->pool;
	const struct record_header *header = &stretch->next;
	struct pool_event *event =
		header->event < pool->events.count ? &pool->events.items[header->event] : NULL;
	struct span payload = { stretch->records.next + how.skipped, header->size - how.skipped };

	stretch->records.next += header->size;
	stretch->records.left -= header->size;
	stretch->left--;
	if (event && !event->was_met)
		meet(pool, event);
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
static inline __attribute__((always_inline)) void write_burst(struct stretch *stretch,
							      struct conversion how,
							      struct clock_stretch clock,
							      uint64_t last_time)
{
	const struct pool_reader *pool = stretch->pool;
	const struct pool_event *events = pool->events.items;
	const size_t event_count = pool->events.count;
	const uint32_t cpu = pool->last_cpu;
	struct ctf_burst burst = ctf_burst_begin(pool->sink->channel, cpu);
	const uint8_t *at = stretch->records.next;
	const uint8_t *end = at + stretch->records.left;

	for (uint64_t left = stretch->left; left; left--) {
		struct record_header header;

		memcpy(&header, at, sizeof(header));
		struct span payload = { at + how.skipped, header.size - how.skipped };
		uint64_t time = clock_stretch_time(clock, header.time);

		if (header.size < how.skipped || header.size > (size_t)(end - at) ||
		    header.event >= event_count || header.cpu != cpu ||
		    !clock_stretch_covers(clock, header.time) ||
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
	stretch->records = cursor_over(at, (size_t)(end - at));
	stretch->left -= burst.count;
	ctf_burst_end(pool->sink->channel, cpu, burst);
}

/* A channel with no contexts has a loop of its own, in which all the sizes are constants. */
static __attribute__((noinline)) void write_plain_burst(struct stretch *stretch,
							const uint8_t *contexts,
							struct clock_stretch clock,
							uint64_t last_time)
{
	uint8_t thread[SPARE_BYTES] = { 0 };

	memcpy(thread, contexts, sizeof(uint32_t));
	write_burst(stretch,
		    (struct conversion){ thread, sizeof(uint32_t), -1, sizeof(struct record_header),
					 sizeof(uint32_t) },
		    clock, last_time);
}

bool stretch_write_until(struct stretch *stretch, struct cycle_clock *clock, int64_t *time,
			 int64_t last_time)
{
	struct thread_contexts *own = &stretch->pool->cursors.items[stretch->chunk].contexts;
	int caller_offset = stretch->pool->sink->contexts.caller_offset;

	do {
		const struct conversion how = { own->bytes, own->size, own->caller_offset,
						sizeof(struct record_header) +
							(caller_offset < 0 ? 0 : sizeof(uint64_t)),
						own->header_size };
		bool is_written = write_event(stretch, how, (uint64_t)*time);

		if (is_written && own->is_introduction)
			thread_contexts_drop_identity(own);
		else if (is_written && own->size == sizeof(uint32_t) && own->header_size)
			write_plain_burst(stretch, own->bytes, clock->last_used,
					  (uint64_t)last_time);
		else if (is_written)
			write_burst(stretch, how, clock->last_used, (uint64_t)last_time);
		if (!stretch_advance(stretch))
			return false;
		*time = (int64_t)cycle_clock_time(clock, stretch->next.time);
	} while (*time <= last_time);
	return true;
}
