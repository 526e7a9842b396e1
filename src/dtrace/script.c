#include "dtrace/script.h"

void d_script_init(struct d_script *script)
{
	*script = (struct d_script){ .options = d_default_options() };
	strings_init(&script->names);
	strings_init(&script->literals);
	strings_init(&script->probe_titles);
}

void d_script_deinit(struct d_script *script)
{
	vector_each(kept, &script->releases)
		kept->release(kept->object);
	strings_deinit(&script->probe_titles);
	buffer_deinit(&script->listing);
	strings_deinit(&script->names);
	strings_deinit(&script->literals);
	map_deinit(&script->probes_by_id);
	buffer_deinit(&script->memory);
	arena_deinit(&script->arena);
}

void *d_allocate(struct d_script *script, size_t size)
{
	return memset(arena_allocate(&script->arena, size), 0, size);
}

const char *d_format_text(struct d_script *script, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);
	return arena_copy_text(&script->arena, text, strlen(text));
}

void *d_grow(struct d_script *script, void *items, size_t *capacity, size_t item_size)
{
	size_t count = *capacity;

	*capacity = 2 * count + 2;
	void *grown = arena_allocate(&script->arena, *capacity * item_size);

	return count ? memcpy(grown, items, count * item_size) : grown;
}

static struct d_identifier **slot_of(struct d_script *script, const char *name)
{
	string_id id = strings_intern(&script->names, name);

	while (script->identifiers.count <= id)
		d_push(script, &script->identifiers, NULL);
	return &script->identifiers.items[id];
}

struct d_identifier *d_look_up(struct d_script *script, const char *name)
{
	return *slot_of(script, name);
}

struct d_identifier *d_define(struct d_script *script, const char *name,
			      struct d_identifier identifier)
{
	struct d_identifier *copy = d_allocate(script, sizeof(*copy));

	*copy = identifier;
	return *slot_of(script, name) = copy;
}
