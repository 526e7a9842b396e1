#include "model/profile.h"

#include "base/text.h"
#include "model/roles.h"

void profile_init(struct profile *profile)
{
	*profile = (struct profile){ .roles = NEW(struct role_table) };
	strings_init(&profile->strings);
	vector_push(&profile->modules, { 0 });
	vector_push(&profile->locations, { 0 });
	/* No caller has this id, so no real stack is taken for the empty one. */
	vector_push(&profile->stacks, { .caller = UINT32_MAX });
	vector_push(&profile->threads, { .pid = -1, .tid = -1 });
	label_table_init(&profile->label_sets);
}

void profile_deinit(struct profile *profile)
{
	strings_deinit(&profile->strings);
	intern_table_deinit(&profile->modules);
	intern_table_deinit(&profile->locations);
	intern_table_deinit(&profile->stacks);
	intern_table_deinit(&profile->threads);
	intern_table_deinit(&profile->label_sets);
	vector_deinit(&profile->hosts);
	vector_deinit(&profile->source_frames);
	roles_destroy(TAKE(profile->roles));
	vector_deinit(&profile->events);
	vector_deinit(&profile->metadata);
	vector_deinit(&profile->trace_classes);
	vector_deinit(&profile->trace_fields);
	vector_deinit(&profile->newly_named);
}

module_id profile_intern_module(struct profile *profile, struct module module)
{
	return intern_table_add(&profile->modules, &module,
				offsetof(struct module, symbol_quality));
}

static uint32_t offset_in_function(uint64_t address, uint64_t function_start)
{
	return address - function_start <= UINT32_MAX ? (uint32_t)(address - function_start) : 0;
}

location_id profile_intern_location(struct profile *profile, module_id module, uint64_t address,
				    uint64_t function_start)
{
	struct location location = {
		.address = address,
		.module = module,
		.function_offset = offset_in_function(address, function_start),
	};

	return intern_table_add(&profile->locations, &location,
				offsetof(struct location, function_offset));
}

thread_id profile_intern_host_thread(struct profile *profile, host_id host, int32_t id,
				     const char *name)
{
	struct thread thread = { id, id, strings_intern(&profile->strings, name), .host = host };

	return intern_table_add(&profile->threads, &thread, sizeof(thread));
}

thread_id profile_intern_thread(struct profile *profile, int32_t pid, int32_t tid, const char *name)
{
	struct thread thread = { pid, tid, .name = strings_intern(&profile->strings, name) };

	return intern_table_add(&profile->threads, &thread, sizeof(thread));
}

void profile_name_location(struct profile *profile, location_id id, uint64_t function_start,
			   const struct source_frame *frames, size_t count)
{
	struct location *location = &profile->locations.items[id];

	location->function_offset = offset_in_function(location->address, function_start);
	location->first_frame = (uint32_t)profile->source_frames.count;
	location->frame_count = (uint32_t)count;
	for (size_t i = 0; i < count; i++)
		vector_push(&profile->source_frames, frames[i]);
	vector_push(&profile->newly_named, id);
}

location_id profile_intern_named(struct profile *profile, module_id module,
				 const struct source_frame *frames, size_t count)
{
	for (uint64_t key = (uint32_t)hash_bytes(frames, count * sizeof(*frames));; key++) {
		location_id id = profile_intern_location(profile, module, key, key);
		const struct location *location = &profile->locations.items[id];

		if (!location->frame_count)
			profile_name_location(profile, id, key, frames, count);
		if (location->frame_count == count &&
		    !memcmp(&profile->source_frames.items[location->first_frame], frames,
			    count * sizeof(*frames)))
			return id;
	}
}

void profile_add_metadata_once(struct profile *profile, const char *key, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);
	vector_each(entry, &profile->metadata) {
		if (!strcmp(profile_text(profile, entry->value), text))
			return;
	}
	profile_add_metadata(profile, key, "%s", text);
}

void profile_add_metadata(struct profile *profile, const char *key, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *value = string_vformat(format, arguments);
	va_end(arguments);
	string_id key_id = strings_intern(&profile->strings, key);

	vector_push(&profile->metadata, { key_id, strings_intern(&profile->strings, value) });
}

const char *profile_metadata(const struct profile *profile, const char *key)
{
	vector_each(entry, &profile->metadata) {
		if (!strcmp(profile_text(profile, entry->key), key))
			return profile_text(profile, entry->value);
	}
	return NULL;
}

bool profile_event_is_clock(const struct profile *profile, const struct event *event)
{
	const char *name = profile_text(profile, event->name);

	return text_starts_with(name, "cpu-clock") || text_starts_with(name, "task-clock");
}

bool profile_event_is_traced(const struct profile *profile, const struct event *event)
{
	return profile->trace_classes.count &&
	       TEXT_IS_ANY(profile_text(profile, event->name), CALLS_EVENT, SPANS_EVENT);
}

const char *profile_event_unit(const struct profile *profile, const struct event *event)
{
	const char *unit = profile_text(profile, event->unit);

	if (profile_event_is_clock(profile, event) || profile_event_is_traced(profile, event) ||
	    !strcmp(unit, "nanoseconds"))
		return "ns";
	return TEXT_IS_ANY(unit, "", "count") ? profile_text(profile, event->name) : unit;
}
