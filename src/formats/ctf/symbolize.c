#include "formats/ctf/symbolize.h"

#include <inttypes.h>

#include "base/message.h"
#include "base/text.h"
#include "formats/ctf/hosts.h"
#include "symbols/symbolizer.h"
#include "symbols/symbolizer_cache.h"

struct loaded_binary {
	uint64_t base;
	struct binary_identity identity;
	struct cached_binary *binary; /* once it is needed */
};

typedef VECTOR(struct loaded_binary) loaded_binaries;

struct ctf_symbolizer {
	struct symbolizer_cache cache;
	/* To their loaded_binaries. In a trace that has no pids, a host is one process. */
	struct map processes;
	struct map threads; /* the same by thread, for those that Sonde's event header introduced */
	struct map scopes;  /* by trace, to a uint64_t from ctf_scope_of_pids() */
	loaded_binaries *current;
	struct arena arena;
	struct buffer answer;
	struct map answers; /* by location, of the addresses that are in a function */
	bool has_mappings;
	bool was_asked;
};

struct ctf_symbolizer *ctf_symbolizer_create(struct profile *profile, struct debug_search search)
{
	struct ctf_symbolizer *symbolizer = NEW(struct ctf_symbolizer);

	symbolizer->cache = (struct symbolizer_cache){ profile, .search = search };
	return symbolizer;
}

void ctf_symbolizer_destroy(struct ctf_symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	map_each(entry, &symbolizer->processes) {
		vector_deinit((loaded_binaries *)entry->value);
		free(entry->value);
	}
	symbolizer_cache_deinit(&symbolizer->cache);
	map_deinit(&symbolizer->processes);
	map_deinit(&symbolizer->threads);
	map_deinit(&symbolizer->scopes);
	map_deinit(&symbolizer->answers);
	arena_deinit(&symbolizer->arena);
	buffer_deinit(&symbolizer->answer);
	free(symbolizer);
}

static struct loaded_binary *mapping_at(const loaded_binaries *mappings, uint64_t address)
{
	for (size_t i = mappings->count; i--;) {
		if (address - mappings->items[i].base < mappings->items[i].identity.memory_size)
			return &mappings->items[i];
	}
	return NULL;
}

static void set_build_id(struct ctf_symbolizer *symbolizer, struct loaded_binary *mapping,
			 const struct ctf_value *bytes)
{
	LOCAL_BUFFER(hex);

	if (!mapping || bytes->type->kind != CTF_SEQUENCE || bytes->text)
		return;
	for (uint64_t i = 1; i <= bytes->number; i++)
		buffer_format(&hex, "%02x", (uint8_t)bytes[i].number);
	mapping->identity.build_id =
		arena_copy_text(&symbolizer->arena, buffer_text(&hex), hex.size);
}

static void set_fingerprint(struct loaded_binary *mapping, const struct ctf_value *fields)
{
	const struct ctf_value *size = ctf_value_member(fields, "size");
	const struct ctf_value *modified = ctf_value_member(fields, "mtime");
	const struct ctf_value *checksum = ctf_value_member(fields, "checksum");

	if (mapping && size && modified && checksum)
		mapping->identity.fingerprint =
			(struct fingerprint){ size->number, modified->number, checksum->number };
}

static uint64_t scope_of(struct ctf_symbolizer *symbolizer, const struct ctf_trace *trace)
{
	uint64_t *scope = map_get(&symbolizer->scopes, (uintptr_t)trace);

	if (scope)
		return *scope;
	map_put(&symbolizer->scopes, (uintptr_t)trace,
		scope = arena_allocate(&symbolizer->arena, sizeof(*scope)));
	return *scope = ctf_scope_of_pids(&trace->metadata);
}

static uint64_t context_of(const struct ctf_event *event, const char *name)
{
	const struct ctf_value *value = ctf_value_member(event->scopes[CTF_STREAM_CONTEXT], name);

	return value ? value->number : 0;
}

static loaded_binaries *mappings_of(struct ctf_symbolizer *symbolizer, uint64_t key)
{
	loaded_binaries *mappings = map_get(&symbolizer->processes, key);

	if (!mappings)
		map_put(&symbolizer->processes, key, mappings = NEW(loaded_binaries));
	return mappings;
}

static loaded_binaries *find_process(struct ctf_symbolizer *symbolizer,
				     const struct ctf_event *event)
{
	const struct ctf_thread_identity *own = &event->identity;
	uint64_t scope = scope_of(symbolizer, event->trace);
	loaded_binaries *found = NULL;

	if (own->thread_tag) {
		found = mappings_of(symbolizer,
				    hash_mix(scope, (uint64_t)own->process_tag << 32 | own->pid));
		map_put(&symbolizer->threads, hash_mix(scope, own->tid), found);
	} else if (symbolizer->threads.count) {
		found = map_get(&symbolizer->threads,
				hash_mix(scope, event->tid >= 0 ? (uint32_t)event->tid
								: context_of(event, "vtid")));
	}
	return found ? found
		     : mappings_of(symbolizer,
				   hash_mix(hash_mix(scope, context_of(event, "pid_ns")),
					    context_of(event, "vpid")));
}

void ctf_symbolizer_follow(struct ctf_symbolizer *symbolizer, const struct ctf_event *event)
{
	const struct ctf_value *fields = event->scopes[CTF_FIELDS];

	symbolizer->current = find_process(symbolizer, event);
	/* The first letter rules out nearly every event, at no cost. */
	if (*event->class->name != 'l' ||
	    !TEXT_STARTS_WITH_ANY(event->class->name,
				  "lttng_ust_statedump:", "lttng_ust_lib:", "lttng_ust_dl:"))
		return;
	const struct ctf_value *base = ctf_value_member(fields, "baddr");
	const struct ctf_value *size = ctf_value_member(fields, "memsz");
	const struct ctf_value *path = ctf_value_member(fields, "path");
	const struct ctf_value *build_id = ctf_value_member(fields, "build_id");

	if (base && size && path && path->text) {
		struct binary_identity identity = {
			arena_copy_text(&symbolizer->arena, path->text, path->number), "",
			.memory_size = size->number, .loaded_by = event->has_time ? event->time : 0
		};

		vector_push(symbolizer->current, { base->number, .identity = identity });
		symbolizer->has_mappings = true;
	} else if (base && build_id) {
		set_build_id(symbolizer, mapping_at(symbolizer->current, base->number), build_id);
	} else if (base) {
		set_fingerprint(mapping_at(symbolizer->current, base->number), fields);
	}
}

static location_id locate_in(struct ctf_symbolizer *symbolizer, struct loaded_binary *mapping,
			     uint64_t address, bool is_entry)
{
	if (!mapping->binary)
		mapping->binary = symbolizer_cache_get(&symbolizer->cache, &mapping->identity);
	return symbolizer_cache_locate(&symbolizer->cache, mapping->binary, address - mapping->base,
				       is_entry);
}

const char *ctf_symbolizer_find(void *context, const struct ctf_value *value)
{
	struct ctf_symbolizer *symbolizer = context;
	bool may_be_code = value->type->kind == CTF_INTEGER && value->type->size == 64 &&
			   (value->type->base == 16 || !strcmp(value->type->name, "ip")) &&
			   strcmp(value->type->name, "baddr") != 0;
	struct loaded_binary *mapping =
		may_be_code ? mapping_at(symbolizer->current, value->number) : NULL;

	symbolizer->was_asked = true;
	if (!mapping)
		return NULL;
	const struct profile *profile = symbolizer->cache.profile;
	location_id id = locate_in(symbolizer, mapping, value->number, true);
	const char *known = map_get(&symbolizer->answers, id);

	if (known)
		return known;
	const char *function = profile_function_at(profile, id);
	uint64_t offset = *function ? profile->locations.items[id].function_offset
				    : value->number - mapping->base;

	symbolizer->answer.size = 0;
	text_append_printable(&symbolizer->answer,
			      *function ? function : text_base_name(mapping->identity.path));
	if (offset || !*function)
		buffer_format(&symbolizer->answer, "+0x%" PRIx64, offset);
	if (*function)
		map_put(&symbolizer->answers, id,
			arena_copy_text(&symbolizer->arena, symbolizer->answer.data,
					symbolizer->answer.size));
	return buffer_text(&symbolizer->answer);
}

location_id ctf_symbolizer_locate(struct ctf_symbolizer *symbolizer, uint64_t address,
				  bool is_return_address)
{
	struct loaded_binary *mapping = mapping_at(symbolizer->current, address);
	struct profile *profile = symbolizer->cache.profile;
	size_t known = profile->locations.count;

	symbolizer->was_asked = true;
	if (mapping)
		return locate_in(symbolizer, mapping, address - is_return_address,
				 !is_return_address);
	location_id id = profile_intern_location(profile, 0, address, address);

	if (id < known)
		return id;
	AUTO_FREE char *number = string_format("0x%" PRIx64, address);

	location_set_frames(profile, id, address, &(struct symbolized_frame){ .function = number },
			    1);
	return id;
}

void ctf_symbolizer_report(const struct ctf_symbolizer *symbolizer)
{
	if (symbolizer->was_asked && !symbolizer->has_mappings)
		message("the trace does not say where code was loaded, so no address is named; "
			"enable 'lttng_ust_statedump:*' and 'lttng_ust_lib:*' too");
	symbolizer_cache_report(&symbolizer->cache);
}
