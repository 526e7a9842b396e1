#include "linux/tracepoint_format.h"

#include <errno.h>
#include <traceevent/event-parse.h>

#include "base/memory.h"
#include "linux/tracefs.h"

static struct tracepoint_field classify(const struct tep_format_field *parsed, struct arena *arena)
{
	const char *type = parsed->type;
	bool has_pointers = strchr(type, '*');
	struct tracepoint_field field = {
		.name = arena_copy_text(arena, parsed->name, strlen(parsed->name)),
		.type = arena_copy_text(arena, type, strlen(type)),
		.kind = has_pointers ? TRACEPOINT_POINTER : TRACEPOINT_INTEGER,
		.offset = (uint32_t)parsed->offset,
		.size = (uint32_t)parsed->size,
		.is_signed = parsed->flags & TEP_FIELD_IS_SIGNED,
	};

	if (parsed->flags & TEP_FIELD_IS_DYNAMIC) {
		field.kind = TRACEPOINT_DYNAMIC_ARRAY;
		field.is_relative = parsed->flags & TEP_FIELD_IS_RELATIVE;
	} else if (parsed->flags & TEP_FIELD_IS_ARRAY || !is_word_size(field.size)) {
		/* The length is unknown where the format gives it as an expression or an enum. */
		uint32_t length = parsed->arraylen;
		bool has_words =
			length && field.size % length == 0 && is_word_size(field.size / length);

		field.kind = TRACEPOINT_ARRAY;
		field.element_size = has_words ? field.size / length : 1;
		field.element_count = field.size / field.element_size;
	} else {
		return field;
	}
	/* libtraceevent's own flag for strings also takes u8 and unsigned char, which are bytes. */
	field.is_text = strstr(type, "char") && !strstr(type, "unsigned") && !has_pointers;
	return field;
}

/*
 * libtraceevent reports success for any event that has a name and an id. It sets the same flag for
 * a field that it cannot parse as for a print format, which is not needed here. So count the
 * fields.
 */
static bool has_all_fields(const struct tep_event *event, const char *format)
{
	static const char start[] = "\n\tfield:";
	int count = 0;

	for (const char *line = format; (line = strstr(line, start)); line += strlen(start))
		count++;
	return count && count == event->format.nr_common + event->format.nr_fields &&
	       strstr(format, "\nprint fmt:");
}

struct error *tracepoint_format_parse(const char *name, const char *format, struct arena *arena,
				      tracepoint_field_vector *fields)
{
	struct tep_handle *parser = tep_alloc();
	struct tep_event *event = NULL;

	*fields = (tracepoint_field_vector){ 0 };
	tep_set_long_size(parser, sizeof(long));
	tep_parse_format(parser, &event, format, strlen(format), name);
	if (!event || !has_all_fields(event, format)) {
		tep_free(parser);
		return error_create("libtraceevent cannot parse the format of the tracepoint %s; "
				    "leave it out, or install a newer libtraceevent",
				    name);
	}
	fields->items =
		arena_allocate(arena, (size_t)event->format.nr_fields * sizeof(*fields->items));
	for (const struct tep_format_field *field = event->format.fields; field;
	     field = field->next)
		fields->items[fields->count++] = classify(field, arena);
	tep_free(parser);
	return NULL;
}

struct error *tracepoint_format_read(const char *name, struct arena *arena,
				     tracepoint_field_vector *fields)
{
	LOCAL_BUFFER(format);

	*fields = (tracepoint_field_vector){ 0 };
	if (!tracefs_read_format(name, &format))
		return error_advise(
			error_system(errno, "cannot read the format of the tracepoint %s", name),
			"leave it out, or run with sudo");
	return tracepoint_format_parse(name, buffer_text(&format), arena, fields);
}

bool tracepoint_format_read_syscall(const char *call, struct arena *arena,
				    tracepoint_field_vector *arguments)
{
	/* The kernel knows stat() as newstat(), and so on. */
	static const char *const prefixes[] = { "", "new" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		AUTO_FREE char *name = string_format("syscalls:sys_enter_%s%s", prefixes[i], call);

		if (error_discard(tracepoint_format_read(name, arena, arguments)) ||
		    !arguments->count)
			continue;
		arguments->items++;
		arguments->count--;
		return true;
	}
	return false;
}
