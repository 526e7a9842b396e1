#include "trace/catalog.h"

#include "base/vector.h"

#define MOST_FIELDS 1024
#define SMALLEST_LABEL (2 * sizeof(uint64_t) + 1)

struct cursor catalog_next_entry(struct cursor *catalog)
{
	uint64_t size = cursor_u32(catalog);

	return cursor_slice(catalog, size - sizeof(uint32_t));
}

static bool is_valid(const struct sonde_trace_field *field)
{
	return field->kind <= SONDE_KIND_SEQUENCE && is_word_size(field->size) &&
	       (field->kind != SONDE_KIND_FLOAT || field->size >= sizeof(float)) &&
	       (field->kind != SONDE_KIND_SEQUENCE || is_word_size(field->length_size));
}

static const struct sonde_trace_label *parse_labels(struct cursor *entry, struct arena *arena)
{
	size_t count = cursor_u32(entry);

	if (count > entry->left / SMALLEST_LABEL)
		cursor_fail(entry);
	if (!count || entry->failed)
		return NULL;
	struct sonde_trace_label *labels = arena_allocate(arena, (count + 1) * sizeof(*labels));

	for (size_t i = 0; i < count; i++) {
		labels[i].first = cursor_u64(entry);
		labels[i].last = cursor_u64(entry);
		labels[i].name = cursor_string(entry);
	}
	labels[count].name = NULL;
	return labels;
}

bool catalog_parse_entry(struct cursor entry, struct arena *arena, struct sonde_trace_event *event)
{
	LOCAL_VECTOR(struct sonde_trace_field, fields);

	*event = (struct sonde_trace_event){ .level = cursor_u8(&entry) };
	event->name = cursor_string(&entry);
	event->uri = cursor_string(&entry);
	for (struct sonde_trace_field field; (field.kind = cursor_u8(&entry));) {
		field.size = cursor_u8(&entry);
		field.flags = cursor_u8(&entry);
		field.length_size = cursor_u8(&entry);
		field.count = cursor_u32(&entry);
		field.name = cursor_string(&entry);
		field.labels = parse_labels(&entry, arena);
		if (fields.count == MOST_FIELDS || !is_valid(&field) ||
		    (field.labels && field.kind != SONDE_KIND_INTEGER))
			return false;
		vector_push(&fields, field);
	}
	vector_push(&fields, { 0 });
	size_t size = fields.count * sizeof(*fields.items);

	event->fields = memcpy(arena_allocate(arena, size), fields.items, size);
	return !entry.failed && *event->name && event->level <= SONDE_DEBUG;
}
