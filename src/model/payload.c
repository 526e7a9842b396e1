#include "model/payload.h"

#define HAS_ADDRESS 1
#define HAS_RAW 2

void payload_add_pointer_target(struct buffer *pointer_targets,
				struct pointer_target pointer_target)
{
	buffer_append_sleb(pointer_targets, (int64_t)pointer_target.address);
	buffer_append_uleb(pointer_targets,
			   pointer_target.is_string ? 0 : pointer_target.offset + 1);
	buffer_append(pointer_targets, pointer_target.text, strlen(pointer_target.text) + 1);
}

bool payload_take_pointer_target(struct cursor *pointer_targets,
				 struct pointer_target *pointer_target)
{
	uint64_t address = (uint64_t)cursor_sleb(pointer_targets);
	uint64_t place = cursor_uleb(pointer_targets);

	*pointer_target = (struct pointer_target){ address, place ? place - 1 : 0, !place,
						   cursor_string(pointer_targets) };
	return !pointer_targets->failed;
}

static void append_sized(struct buffer *out, struct span bytes)
{
	buffer_append_uleb(out, bytes.size);
	if (bytes.size)
		buffer_append(out, bytes.data, bytes.size);
}

void payload_encode(const struct sample_payload *payload, struct buffer *out)
{
	buffer_append_uleb(out, (payload->has_address ? HAS_ADDRESS : 0) |
					(payload->raw.size ? HAS_RAW : 0));
	if (payload->has_address)
		buffer_append_uleb(out, payload->address);
	if (payload->raw.size) {
		append_sized(out, payload->raw);
		append_sized(out, payload->pointer_targets);
	}
}

static struct span take_sized(struct cursor *bytes)
{
	struct cursor slice = cursor_slice(bytes, cursor_uleb(bytes));

	return (struct span){ slice.next, slice.left };
}

struct sample_payload payload_decode(struct cursor *bytes)
{
	uint64_t flags = cursor_uleb(bytes);
	struct sample_payload payload = { .has_address = flags & HAS_ADDRESS };

	if (payload.has_address)
		payload.address = cursor_uleb(bytes);
	if (flags & HAS_RAW) {
		payload.raw = take_sized(bytes);
		payload.pointer_targets = take_sized(bytes);
	}
	return payload;
}

static struct span copy_span(struct span bytes, struct arena *arena)
{
	if (bytes.size)
		bytes.data = (const uint8_t *)arena_copy_text(arena, (const char *)bytes.data,
							      bytes.size);
	return bytes;
}

const struct sample_payload *payload_copy(const struct sample_payload *payload, struct arena *arena)
{
	struct sample_payload *copy = arena_allocate(arena, sizeof(*copy));

	*copy = *payload;
	copy->raw = copy_span(payload->raw, arena);
	copy->pointer_targets = copy_span(payload->pointer_targets, arena);
	return copy;
}
