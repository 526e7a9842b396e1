/*
 * The second stage of reading CTF metadata: gives each dynamic scope its own tree of field types,
 * and resolves sequence lengths, variant tags, clock mappings and roles in it.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "formats/ctf/metadata.h"
#include "formats/ctf/thread_identity.h"

#define MOST_TYPES 2000000

struct resolver {
	struct ctf_metadata *metadata;
	struct ctf_stream_class *stream;
	struct ctf_type *roots[CTF_SCOPE_COUNT];
	enum ctf_scope scope;
	/* The enclosing types, whose member counts cover only what is resolved so far. */
	struct ctf_type *path[CTF_DEEPEST_TYPE];
	size_t depth;
	size_t type_count;
};

static const char *without_underscore(const char *name)
{
	return name + (*name == '_');
}

static struct ctf_type *member_named(const struct ctf_type *parent, const char *name)
{
	struct ctf_type *near = NULL;

	for (size_t i = 0; i < parent->member_count; i++) {
		struct ctf_type *member = &parent->members[i];

		if (member->written_name && !strcmp(member->written_name, name))
			return member;
		if (!near && (!strcmp(member->name, name) ||
			      !strcmp(member->name, without_underscore(name))))
			near = member;
	}
	return near;
}

static struct ctf_type *follow(struct ctf_type *type, const char *path)
{
	while (type && *path) {
		size_t length = strcspn(path, ".");
		AUTO_FREE char *name = string_format("%.*s", (int)length, path);

		type = member_named(type, name);
		path += length + (path[length] == '.');
	}
	return type && type->kind == CTF_INTEGER ? type : NULL;
}

static struct ctf_type *find_source(const struct resolver *resolver, const char *path)
{
	static const char *const prefixes[CTF_SCOPE_COUNT] = {
		"trace.packet.header.",	 "stream.packet.context.", "stream.event.header.",
		"stream.event.context.", "event.context.",	   "event.fields."
	};
	struct ctf_type *found = NULL;

	for (size_t i = 0; i <= resolver->scope; i++) {
		if (text_starts_with(path, prefixes[i]))
			return follow(resolver->roots[i], path + strlen(prefixes[i]));
	}
	for (size_t i = resolver->depth; !found && i--;)
		found = resolver->path[i]->kind == CTF_STRUCT ? follow(resolver->path[i], path)
							      : NULL;
	for (size_t i = resolver->scope; !found && i--;)
		found = follow(resolver->roots[i], path);
	return found;
}

static struct error *link_source(struct resolver *resolver, struct ctf_type *type)
{
	const char *path = type->reference ? type->reference : "";
	const char *env_value = text_starts_with(path, "env.")
					? ctf_environment(resolver->metadata, path + strlen("env."))
					: NULL;
	struct ctf_type *source = find_source(resolver, path);

	if (env_value && type->kind == CTF_SEQUENCE) {
		type->kind = CTF_ARRAY;
		type->count = strtoull(env_value, NULL, 0);
		return NULL;
	}
	if (!source || (type->kind == CTF_VARIANT && !source->is_enumeration))
		return error_create("'%s' needs '%s', which is no earlier %s", type->name, path,
				    type->kind == CTF_VARIANT ? "enumeration" : "integer");
	source->slot = source->slot ? source->slot : ++resolver->metadata->slot_count;
	type->source = source;
	return NULL;
}

static enum ctf_role role_of(const struct resolver *resolver, const struct ctf_type *type)
{
	static const struct {
		enum ctf_scope scope;
		enum ctf_role role;
		const char *name;
	} roles[] = {
		{ CTF_PACKET_HEADER, CTF_MAGIC, "magic" },
		{ CTF_PACKET_HEADER, CTF_STREAM_CLASS, "stream_id" },
		{ CTF_PACKET_HEADER, CTF_STREAM_INSTANCE, "stream_instance_id" },
		{ CTF_PACKET_CONTEXT, CTF_CONTENT_SIZE, "content_size" },
		{ CTF_PACKET_CONTEXT, CTF_PACKET_SIZE, "packet_size" },
		{ CTF_PACKET_CONTEXT, CTF_DISCARDED, "events_discarded" },
		{ CTF_PACKET_CONTEXT, CTF_PACKET_NUMBER, "packet_seq_num" },
		{ CTF_PACKET_CONTEXT, CTF_TIME, "timestamp_begin" },
		{ CTF_PACKET_CONTEXT, CTF_PACKET_END, "timestamp_end" },
		{ CTF_EVENT_HEADER, CTF_EVENT_CLASS, "id" },
		{ CTF_EVENT_HEADER, CTF_TIME, "timestamp" },

	};

	for (size_t i = 0; i < COUNT_OF(roles); i++) {
		if (roles[i].scope == resolver->scope && !strcmp(roles[i].name, type->name))
			return roles[i].role;
	}
	return resolver->scope == CTF_EVENT_HEADER && type->clock ? CTF_TIME : CTF_NO_ROLE;
}

/* A timestamp that is mapped to no clock counts in the first clock, or else in nanoseconds. */
static const struct ctf_clock *clock_of(const struct ctf_metadata *metadata, const char *mapping)
{
	static const struct ctf_clock plain = { "", .frequency = SECOND };

	vector_each(clock, &metadata->clocks) {
		if (!mapping ||
		    (text_starts_with(mapping, clock->name) && mapping[strlen(clock->name)] == '.'))
			return clock;
	}
	return &plain;
}

static void resolve_integer(struct resolver *resolver, struct ctf_type *type)
{
	type->role = role_of(resolver, type);
	type->is_plain = type->order == CTF_LITTLE && type->alignment == 8;
	if (type->role == CTF_TIME)
		resolver->stream->clock = clock_of(resolver->metadata, type->clock);
	if (type->role == CTF_DISCARDED)
		resolver->stream->discarded_size = type->size;
}

/* In an event header, a structure whose one member is `id` may be one of Sonde's. */
static enum ctf_role role_of_id_in(const char *structure)
{
	if (!strcmp(structure, CTF_PROCESS_IDENTITY_FIELD))
		return CTF_PROCESS_IDENTITY;
	if (!strcmp(structure, CTF_THREAD_IDENTITY_FIELD))
		return CTF_THREAD_IDENTITY;
	return strcmp(structure, CTF_THREAD_FIELD) != 0 ? CTF_EVENT_CLASS : CTF_THREAD;
}

static void resolve_compound(struct resolver *resolver, struct ctf_type *type)
{
	const struct ctf_type *item = type->members;

	if (type->kind == CTF_VARIANT) {
		type->choices = arena_allocate(&resolver->metadata->arena,
					       (type->source->label_count + 1) * sizeof(void *));
		for (size_t i = 0; i < type->source->label_count; i++)
			type->choices[i] = member_named(type, type->source->labels[i].name);
		resolver->type_count += type->source->label_count;
		return;
	}
	if (resolver->scope == CTF_EVENT_HEADER && type->member_count == 1 &&
	    item->role == CTF_EVENT_CLASS && type->name)
		type->members->role = role_of_id_in(type->name);
	for (size_t i = 0; i < type->member_count; i++)
		type->alignment = MAX(type->alignment, type->members[i].alignment);
	type->is_text = type->kind != CTF_STRUCT && item && item->kind == CTF_INTEGER &&
			item->is_text && item->size == 8 && item->alignment == 8;
}

static void write_caption(struct resolver *resolver, struct ctf_type *type)
{
	size_t size = strlen(type->name) + CTF_CAPTION_ROOM;
	char *caption = memset(arena_allocate(&resolver->metadata->arena, size), 0, size);

	type->caption = caption;
	type->caption_length = (size_t)snprintf(caption, size, ", %s = ", type->name);
}

/* `type` starts as a shallow copy. */
static struct error *resolve(struct resolver *resolver, struct ctf_type *type)
{
	const struct ctf_type *shared = type->members;
	size_t count = type->member_count;

	resolver->type_count += count;
	if (resolver->depth == CTF_DEEPEST_TYPE || resolver->type_count > MOST_TYPES)
		return error_create("it has over %d fields, or they nest over %d deep", MOST_TYPES,
				    CTF_DEEPEST_TYPE);
	type->name = type->written_name ? without_underscore(type->written_name) : "";
	write_caption(resolver, type);
	type->order = type->order ? type->order : resolver->metadata->order;
	type->member_count = 0;
	if (type->kind == CTF_INTEGER)
		resolve_integer(resolver, type);
	if (type->kind < CTF_ARRAY)
		return NULL;
	if (type->kind == CTF_SEQUENCE || type->kind == CTF_VARIANT)
		TRY(link_source(resolver, type));
	type->members = arena_allocate(&resolver->metadata->arena, (count + 1) * sizeof(*type));
	resolver->path[resolver->depth++] = type;
	for (size_t i = 0; i < count; i++) {
		type->members[i] = shared[i];
		type->members[i].name = "";
		type->member_count += shared[i].kind >= CTF_STRUCT;
		TRY(resolve(resolver, &type->members[i]));
		type->member_count = i + 1;
	}
	resolver->depth--;
	resolve_compound(resolver, type);
	return NULL;
}

static struct error *resolve_scopes(struct resolver *resolver, struct ctf_type **scopes,
				    enum ctf_scope first, enum ctf_scope last)
{
	for (resolver->scope = first; resolver->scope <= last; resolver->scope++) {
		struct ctf_type *root = resolver->roots[resolver->scope] = scopes[resolver->scope];

		if (root && root->kind != CTF_STRUCT)
			return error_create("a header, a context or a payload is no struct");
		if (root)
			TRY(resolve(resolver, root));
	}
	return NULL;
}

static struct error *resolve_event(struct resolver *resolver, struct ctf_event_class *event)
{
	vector_each(stream, &resolver->metadata->streams) {
		if (stream->id != event->stream_id && event->stream_id != UINT64_MAX)
			continue;
		memcpy(resolver->roots, stream->scopes, sizeof(resolver->roots));
		map_put(&stream->events, event->id, event);
		return resolve_scopes(resolver, event->scopes, CTF_EVENT_CONTEXT, CTF_FIELDS);
	}
	return error_create("the event '%s' is in stream %" PRIu64 ", which is not declared",
			    event->name, event->stream_id);
}

struct error *ctf_resolve(struct ctf_metadata *metadata)
{
	struct resolver resolver = { .metadata = metadata };

	if (!metadata->streams.count)
		vector_push(&metadata->streams, { 0 });
	resolver.stream = metadata->streams.items;
	TRY(resolve_scopes(&resolver, &metadata->packet_header, CTF_PACKET_HEADER,
			   CTF_PACKET_HEADER));
	vector_each(stream, &metadata->streams) {
		resolver.stream = stream;
		stream->scopes[CTF_PACKET_HEADER] = metadata->packet_header;
		TRY(resolve_scopes(&resolver, stream->scopes, CTF_PACKET_CONTEXT,
				   CTF_STREAM_CONTEXT));
	}
	vector_each(event, &metadata->events)
		TRY(resolve_event(&resolver, event));
	return NULL;
}
