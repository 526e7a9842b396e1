#include "trace/kernel/events.h"

#include <traceevent/event-parse.h>

#include "base/text.h"
#include "linux/tracefs.h"
#include "trace/kernel/system_calls.h"

/* The kernel's priorities start with the real-time ones. */
#define PRIORITY_BIAS (-100)
/* In a record of raw_syscalls, and of a call's own tracepoint. */
#define FIRST_ARGUMENT_OFFSET 16

struct draft {
	struct arena *arena;
	const char *group;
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

static void add(struct draft *draft, struct sonde_trace_field field, struct field_place place)
{
	vector_push(&draft->fields, field);
	vector_push(&draft->places, place);
}

static struct kernel_event finish(struct draft *draft, const char *name)
{
	add(draft, (struct sonde_trace_field){ 0 }, (struct field_place){ 0 });
	size_t fields_size = draft->fields.count * sizeof(*draft->fields.items);
	size_t places_size = draft->places.count * sizeof(*draft->places.items);
	struct kernel_event event = {
		{ name,
		  memcpy(arena_allocate(draft->arena, fields_size), draft->fields.items,
			 fields_size),
		  .level = -1 },
		memcpy(arena_allocate(draft->arena, places_size), draft->places.items, places_size),
	};

	vector_deinit(&draft->fields);
	vector_deinit(&draft->places);
	return event;
}

static void add_tracepoint_field(void *context, const struct tep_format_field *own)
{
	struct draft *draft = context;
	bool is_scheduler = text_starts_with(draft->group, "sched:");
	bool is_text = strstr(own->type, "char") && !strstr(own->type, "unsigned") &&
		       !strchr(own->type, '*');
	char *name = arena_copy_text(draft->arena, own->name, strlen(own->name));
	struct sonde_trace_field field = { name, SONDE_KIND_INTEGER, (uint8_t)own->size,
					   .flags = own->flags & TEP_FIELD_IS_SIGNED
							    ? SONDE_FLAG_SIGNED
							    : 0 };
	struct field_place place = { (uint32_t)own->offset, own->flags & TEP_FIELD_IS_DYNAMIC,
				     own->flags & TEP_FIELD_IS_RELATIVE,
				     is_scheduler && text_ends_with(name, "prio") ? PRIORITY_BIAS
										  : 0 };

	if (is_scheduler && text_ends_with(name, "pid"))
		name[strlen(name) - strlen("pid")] = 't';
	if (place.is_elsewhere) {
		field = (struct sonde_trace_field){
			name, is_text ? SONDE_KIND_STRING : SONDE_KIND_SEQUENCE, 1,
			is_text ? 0 : SONDE_FLAG_HEX, .length_size = is_text ? 0 : sizeof(uint16_t)
		};
	} else if (own->flags & TEP_FIELD_IS_ARRAY || !is_word_size((uint64_t)own->size)) {
		field.kind = SONDE_KIND_ARRAY;
		field.size = own->arraylen && is_word_size(own->size / own->arraylen)
				     ? (uint8_t)(own->size / own->arraylen)
				     : 1;
		field.count = (uint32_t)own->size / field.size;
		field.flags |= is_text ? SONDE_FLAG_TEXT : 0;
	} else if (strchr(own->type, '*')) {
		field.flags = SONDE_FLAG_HEX;
	}
	add(draft, field, place);
}

struct kernel_event kernel_event_of_tracepoint(const char *tracepoint, struct arena *arena)
{
	struct draft draft = { arena, .group = tracepoint };

	tracefs_each_field(tracepoint, add_tracepoint_field, &draft);
	return finish(&draft, kernel_event_name(tracepoint, arena));
}

/* The kernel gives every argument 8 bytes, so its true size is told from its type's name. */
static void add_argument(void *context, const struct tep_format_field *own)
{
	struct draft *draft = context;
	const char *type =
		own->type + (text_starts_with(own->type, "const ") ? strlen("const ") : 0);
	bool is_signed = TEXT_IS_ANY(type, "int", "long", "pid_t", "off_t", "loff_t", "clockid_t",
				     "key_t", "timer_t", "mqd_t", "__s32");
	bool is_narrow = !strstr(type, "long") && !strstr(type, "off_t") &&
			 (is_signed || TEXT_IS_ANY(type, "unsigned int", "unsigned", "u32", "__u32",
						   "umode_t", "uid_t", "gid_t"));
	uint8_t flags = strchr(type, '*') ? SONDE_FLAG_HEX : is_signed ? SONDE_FLAG_SIGNED : 0;

	if (own->offset >= FIRST_ARGUMENT_OFFSET && own->size == sizeof(uint64_t) &&
	    draft->fields.count < SYSTEM_CALL_ARGUMENT_COUNT)
		add(draft,
		    (struct sonde_trace_field){
			    keep(draft->arena, string_copy(own->name)), SONDE_KIND_INTEGER,
			    is_narrow ? sizeof(int) : sizeof(long), .flags = flags },
		    (struct field_place){ .offset = (uint32_t)own->offset });
}

static void add_word(struct draft *draft, const char *name, uint8_t size, uint8_t flags,
		     size_t offset)
{
	add(draft, (struct sonde_trace_field){ name, SONDE_KIND_INTEGER, size, .flags = flags },
	    (struct field_place){ .offset = (uint32_t)offset });
}

static void add_arguments(struct draft *draft, const char *name, bool is_32_bit)
{
	AUTO_FREE char *tracepoint = string_format("syscalls:sys_enter_%s", name);
	AUTO_FREE char *renewed = string_format("syscalls:sys_enter_new%s", name);
	size_t first = draft->fields.count;
	bool is_described = (!is_32_bit || system_call_is_alike_32(name)) &&
			    (tracefs_each_field(tracepoint, add_argument, draft) ||
			     tracefs_each_field(renewed, add_argument, draft));

	for (unsigned i = 0; !is_described && i < SYSTEM_CALL_ARGUMENT_COUNT; i++)
		add_word(draft, keep(draft->arena, string_format("arg%u", i)), sizeof(long),
			 SONDE_FLAG_HEX, FIRST_ARGUMENT_OFFSET + i * sizeof(long));
	for (size_t i = first; is_32_bit && i < draft->fields.count; i++)
		draft->fields.items[i].size = sizeof(uint32_t);
}

struct kernel_event kernel_event_of_system_call(size_t slot, bool is_exit, struct arena *arena)
{
	const char *name = kernel_call_name(slot);
	bool is_32_bit = slot >= CALL_SLOTS_32;
	struct draft draft = { .arena = arena };

	if (!strcmp(name, UNKNOWN_CALL_NAME))
		add_word(&draft, "id", sizeof(long), SONDE_FLAG_SIGNED, CALL_NUMBER_OFFSET);
	if (is_exit)
		add_word(&draft, "ret", sizeof(long), SONDE_FLAG_SIGNED, FIRST_ARGUMENT_OFFSET);
	else
		add_arguments(&draft, name, is_32_bit);
	return finish(&draft,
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
		} else if (!place->is_elsewhere) {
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
