#include "trace/kernel/events.h"

#include "base/text.h"
#include "linux/tracefs.h"
#include "linux/tracepoint_format.h"
#include "trace/kernel/system_calls.h"

/* The kernel's priorities start with the real-time ones. */
#define PRIORITY_BIAS (-100)
/* In a record of raw_syscalls, and of a call's own tracepoint. */
#define FIRST_ARGUMENT_OFFSET 16

struct event_builder {
	struct arena *arena;
	VECTOR(struct sonde_trace_field) fields;
	VECTOR(struct field_place) places;
};

static const char *keep(struct arena *arena, char *text)
{
	const char *kept = arena_copy_text(arena, text, strlen(text));

	free(text);
	return kept;
}

struct error *kernel_events_list(struct arena *arena, text_vector *tracepoints)
{
	CLEANUP(free_pointer_at) text_vector all = { 0 };

	TRY(tracefs_list("*", arena, &all));
	vector_each(name, &all) {
		if (!TEXT_STARTS_WITH_ANY(*name, "syscalls:", "raw_syscalls:"))
			vector_push(tracepoints, *name);
	}
	return NULL;
}

const char *kernel_event_name(const char *tracepoint, struct arena *arena)
{
	int length = (int)strcspn(tracepoint, ":");
	const char *name = tracepoint + length + 1;

	if (text_starts_with(tracepoint, "net:netif_"))
		return keep(arena, string_format("net_if_%s", name + strlen("netif_")));
	if (text_starts_with(tracepoint, "compaction:mm_"))
		return name + strlen("mm_");
	if (text_starts_with(tracepoint, "vmscan:") ||
	    (!strncmp(name, tracepoint, (size_t)length) && name[length] == '_'))
		return name;
	return keep(arena,
		    string_format("%s%.*s_%s",
				  TEXT_STARTS_WITH_ANY(tracepoint, "irq_vectors:", "exceptions:")
					  ? "x86_"
					  : "",
				  length, tracepoint, name));
}

static void add(struct event_builder *builder, struct sonde_trace_field field,
		struct field_place place)
{
	vector_push(&builder->fields, field);
	vector_push(&builder->places, place);
}

static struct kernel_event finish(struct event_builder *builder, const char *name)
{
	add(builder, (struct sonde_trace_field){ 0 }, (struct field_place){ 0 });
	size_t fields_size = builder->fields.count * sizeof(*builder->fields.items);
	size_t places_size = builder->places.count * sizeof(*builder->places.items);
	struct kernel_event event = {
		{ name,
		  memcpy(arena_allocate(builder->arena, fields_size), builder->fields.items,
			 fields_size),
		  .level = -1 },
		memcpy(arena_allocate(builder->arena, places_size), builder->places.items,
		       places_size),
	};

	vector_deinit(&builder->fields);
	vector_deinit(&builder->places);
	return event;
}

static struct sonde_trace_field describe(const struct tracepoint_field *source, const char *name)
{
	uint8_t sign = source->is_signed ? SONDE_FLAG_SIGNED : 0;

	switch (source->kind) {
	case TRACEPOINT_DYNAMIC_ARRAY:
		if (source->is_text)
			return (struct sonde_trace_field){ name, SONDE_KIND_STRING, .size = 1 };
		return (struct sonde_trace_field){ name, SONDE_KIND_SEQUENCE, 1, SONDE_FLAG_HEX,
						   .length_size = sizeof(uint16_t) };
	case TRACEPOINT_ARRAY:
		return (struct sonde_trace_field){ name, SONDE_KIND_ARRAY,
						   (uint8_t)source->element_size,
						   sign | (source->is_text ? SONDE_FLAG_TEXT : 0),
						   .count = source->element_count };
	default:
		return (struct sonde_trace_field){ name, SONDE_KIND_INTEGER, (uint8_t)source->size,
						   .flags = source->kind == TRACEPOINT_POINTER
								    ? SONDE_FLAG_HEX
								    : sign };
	}
}

/* In the scheduler's events, LTTng says "tid" for the kernel's "pid", and shifts priorities. */
static void add_tracepoint_field(struct event_builder *builder,
				 const struct tracepoint_field *source, bool is_scheduler)
{
	char *name = arena_copy_text(builder->arena, source->name, strlen(source->name));

	if (is_scheduler && text_ends_with(name, "pid"))
		name[strlen(name) - strlen("pid")] = 't';
	add(builder, describe(source, name),
	    (struct field_place){
		    source->offset, source->kind == TRACEPOINT_DYNAMIC_ARRAY, source->is_relative,
		    is_scheduler && text_ends_with(name, "prio") ? PRIORITY_BIAS : 0 });
}

struct error *kernel_event_of_tracepoint(const char *tracepoint, struct arena *arena,
					 struct kernel_event *event)
{
	struct event_builder builder = { .arena = arena };
	tracepoint_field_vector fields;

	TRY(tracepoint_format_read(tracepoint, arena, &fields));
	vector_each(field, &fields)
		add_tracepoint_field(&builder, field, text_starts_with(tracepoint, "sched:"));
	*event = finish(&builder, kernel_event_name(tracepoint, arena));
	return NULL;
}

/* The kernel gives every argument 8 bytes, so its true size is told from its type's name. */
static void add_argument(struct event_builder *builder, const struct tracepoint_field *argument)
{
	const char *type = argument->type +
			   (text_starts_with(argument->type, "const ") ? strlen("const ") : 0);
	bool is_signed = TEXT_IS_ANY(type, "int", "long", "pid_t", "off_t", "loff_t", "clockid_t",
				     "key_t", "timer_t", "mqd_t", "__s32");
	bool is_narrow = !strstr(type, "long") && !strstr(type, "off_t") &&
			 (is_signed || TEXT_IS_ANY(type, "unsigned int", "unsigned", "u32", "__u32",
						   "umode_t", "uid_t", "gid_t"));
	uint8_t flags = argument->kind == TRACEPOINT_POINTER ? SONDE_FLAG_HEX
			: is_signed			     ? SONDE_FLAG_SIGNED
							     : 0;

	if (argument->size == sizeof(uint64_t) &&
	    builder->fields.count < SYSTEM_CALL_ARGUMENT_COUNT)
		add(builder,
		    (struct sonde_trace_field){ argument->name, SONDE_KIND_INTEGER,
						is_narrow ? sizeof(int) : sizeof(long),
						.flags = flags },
		    (struct field_place){ .offset = argument->offset });
}

static void add_word(struct event_builder *builder, const char *name, uint8_t size, uint8_t flags,
		     size_t offset)
{
	add(builder, (struct sonde_trace_field){ name, SONDE_KIND_INTEGER, size, .flags = flags },
	    (struct field_place){ .offset = (uint32_t)offset });
}

static void add_arguments(struct event_builder *builder, const char *name, bool is_32_bit)
{
	tracepoint_field_vector arguments = { 0 };
	size_t first = builder->fields.count;
	bool is_described = (!is_32_bit || system_call_is_alike_32(name)) &&
			    tracepoint_format_read_syscall(name, builder->arena, &arguments);

	vector_each(argument, &arguments)
		add_argument(builder, argument);
	for (unsigned i = 0; !is_described && i < SYSTEM_CALL_ARGUMENT_COUNT; i++)
		add_word(builder, keep(builder->arena, string_format("arg%u", i)), sizeof(long),
			 SONDE_FLAG_HEX, FIRST_ARGUMENT_OFFSET + i * sizeof(long));
	for (size_t i = first; is_32_bit && i < builder->fields.count; i++)
		builder->fields.items[i].size = sizeof(uint32_t);
}

struct kernel_event kernel_event_of_system_call(size_t slot, bool is_exit, struct arena *arena)
{
	const char *name = kernel_call_name(slot);
	bool is_32_bit = slot >= CALL_SLOTS_32;
	struct event_builder builder = { .arena = arena };

	if (!strcmp(name, UNKNOWN_CALL_NAME))
		add_word(&builder, "id", sizeof(long), SONDE_FLAG_SIGNED, CALL_NUMBER_OFFSET);
	if (is_exit)
		add_word(&builder, "ret", sizeof(long), SONDE_FLAG_SIGNED, FIRST_ARGUMENT_OFFSET);
	else
		add_arguments(&builder, name, is_32_bit);
	return finish(&builder,
		      keep(arena, string_format("%ssyscall_%s_%s", is_32_bit ? "compat_" : "",
						is_exit ? "exit" : "entry", name)));
}

void kernel_event_read(const struct kernel_event *event, struct span record,
		       struct sonde_trace_value *values)
{
	const struct field_place *place = event->places;

	for (const struct sonde_trace_field *field = event->description.fields; field->kind;
	     field++, place++, values++) {
		struct cursor at = cursor_at(record, place->offset);

		if (field->kind == SONDE_KIND_INTEGER) {
			*values = (struct sonde_trace_value){
				cursor_unsigned(&at, field->size) + (uint64_t)place->bias, NULL
			};
		} else if (!place->is_dynamic) {
			*values = (struct sonde_trace_value){
				0, cursor_bytes(&at, (uint64_t)field->count * field->size)
			};
		} else {
			uint64_t offset =
				cursor_u16(&at) +
				(place->is_relative ? place->offset + sizeof(uint32_t) : 0);
			struct cursor data = cursor_at(record, offset);

			values->number = cursor_u16(&at);
			values->data = field->kind == SONDE_KIND_STRING
					       ? (const void *)cursor_string(&data)
					       : cursor_bytes(&data, values->number);
		}
	}
}
