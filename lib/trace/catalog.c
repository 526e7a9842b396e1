#include "trace/catalog.h"

#include <string.h>

#define BUCKET_COUNT 4096
#define NAME_OFFSET (sizeof(uint32_t) + 1)

struct catalog catalog;

static uint16_t buckets[BUCKET_COUNT];
static size_t reserved_bytes;
static size_t most_events;
static size_t backed_bytes;
static size_t backed_states;

/* An entry that is being put together past the catalog's end. */
struct draft {
	size_t end;
	bool has_failed;
};

bool catalog_init(void)
{
	reserved_bytes = reservable_size(LARGEST_CATALOG);
	most_events = smaller(reservable_size(MOST_EVENTS * sizeof(*catalog.states)) /
				      sizeof(*catalog.states),
			      MOST_EVENTS);
	catalog.bytes = reserve(-1, reserved_bytes);
	catalog.states = reserve(-1, most_events * sizeof(*catalog.states));
	return catalog.bytes && catalog.states;
}

static void put(struct draft *draft, const void *data, size_t size)
{
	draft->has_failed = draft->has_failed || size > reserved_bytes - draft->end ||
			    !populate_up_to(catalog.bytes, &backed_bytes, draft->end + size);
	if (draft->has_failed)
		return;
	memcpy(catalog.bytes + draft->end, data, size);
	draft->end += size;
}

static void put_text(struct draft *draft, const char *text)
{
	put(draft, text ? text : "", text ? strlen(text) + 1 : 1);
}

static void put_field(struct draft *draft, const struct sonde_trace_field *field)
{
	const uint8_t shape[] = { field->kind, field->size, field->flags, field->length_size };
	uint64_t range[2] = { 0, UINT64_MAX };
	uint32_t label_count = 0;

	while (field->labels && field->labels[label_count].name)
		label_count++;
	put(draft, shape, sizeof(shape));
	put(draft, &field->count, sizeof(field->count));
	put_text(draft, field->name);
	put(draft, &label_count, sizeof(label_count));
	for (uint32_t i = 0; i < label_count; i++) {
		const struct sonde_trace_label *label = &field->labels[i];

		range[0] = label->follows_previous ? range[1] + 1 : label->first;
		range[1] = label->follows_previous ? range[0] : label->last;
		put(draft, range, sizeof(range));
		put_text(draft, label->name);
	}
}

/*
 * Serializes the event past the catalog's end. Returns the entry's size, or 0 if there is no room.
 */
static uint32_t describe(const struct sonde_trace_event *event, uint8_t level)
{
	struct draft draft = { catalog.size, false };
	uint32_t size = 0;

	put(&draft, &size, sizeof(size));
	put(&draft, &level, sizeof(level));
	put_text(&draft, event->name);
	put_text(&draft, event->uri);
	for (const struct sonde_trace_field *field = event->fields; field->kind; field++)
		put_field(&draft, field);
	put_text(&draft, NULL);
	if (draft.has_failed)
		return 0;
	size = (uint32_t)(draft.end - catalog.size);
	memcpy(catalog.bytes + catalog.size, &size, sizeof(size));
	return size;
}

static uint16_t *bucket_of(const char *name)
{
	uint32_t hash = 0;

	while (*name)
		hash = hash * 31 + (uint8_t)*name++;
	return &buckets[hash % BUCKET_COUNT];
}

struct event_state *catalog_add(const struct sonde_trace_event *event)
{
	uint8_t level =
		(uint8_t)((unsigned)event->level < SONDE_DEBUG ? event->level : SONDE_DEBUG);
	uint32_t size = describe(event, level);
	uint16_t *bucket = bucket_of(event->name);

	for (uint16_t next = *bucket; next && size; next = catalog.states[next - 1].next_similar) {
		if (!memcmp(catalog.bytes + catalog.states[next - 1].entry,
			    catalog.bytes + catalog.size, size))
			return &catalog.states[next - 1];
	}
	if (!size || catalog.count == most_events ||
	    !populate_up_to(catalog.states, &backed_states,
			    (catalog.count + 1) * sizeof(struct event_state)))
		return NULL;
	struct event_state *state = &catalog.states[catalog.count];

	*state = (struct event_state){ .entry = (uint32_t)catalog.size,
				       .id = (uint16_t)catalog.count,
				       .next_similar = *bucket,
				       .level = level };
	catalog.size += size;
	*bucket = (uint16_t)++catalog.count;
	return state;
}

const char *catalog_name(const struct event_state *state)
{
	return (const char *)catalog.bytes + state->entry + NAME_OFFSET;
}
