#include "trace/contexts.h"

#include "common/payload.h"
#include "formats/ctf/metadata.h"
#include "trace/drainer/thread_ids.h"

#define IDENTITY_SIZE (sizeof(uint16_t) + sizeof(struct ctf_thread_identity))

enum context_kind {
	CONTEXT_VPID,
	CONTEXT_VTID,
	CONTEXT_PROCNAME,
	CONTEXT_PID,
	CONTEXT_TID,
	CONTEXT_IP, /* the kernel's events have none from here on */
	CONTEXT_PTHREAD_ID,
	CONTEXT_USERS,
	CONTEXT_GROUPS = CONTEXT_USERS + 3,
	CONTEXT_NAMESPACES = CONTEXT_GROUPS + 3,
};

static const char *const names[] = { "vpid",   "vtid",	     "procname", "pid",	      "tid",
				     "ip",     "pthread_id", "vuid",	 "veuid",     "vsuid",
				     "vgid",   "vegid",	     "vsgid",	 "cgroup_ns", "ipc_ns",
				     "mnt_ns", "net_ns",     "pid_ns",	 "time_ns",   "user_ns",
				     "uts_ns" };

const char *context_name(unsigned kind)
{
	return kind < COUNT_OF(names) ? names[kind] : NULL;
}

struct error *context_find(const char *name, enum domain domain, uint8_t *kind)
{
	for (*kind = 0; context_name(*kind) && strcmp(names[*kind], name) != 0;)
		++*kind;
	if (!context_name(*kind))
		return error_usage(
			"unknown context '%s'; `sonde trace add-context --list` lists them", name);
	if (domain == DOMAIN_KERNEL && *kind >= CONTEXT_IP)
		return error_usage("the kernel's events have no context %s; they have pid, tid, "
				   "vpid, vtid and procname",
				   name);
	if (domain != DOMAIN_KERNEL && (*kind == CONTEXT_PID || *kind == CONTEXT_TID))
		return error_usage("a program knows its %s only within its namespace; add v%s",
				   name, name);
	return NULL;
}

static struct sonde_trace_field field_of(uint8_t kind)
{
	struct sonde_trace_field field = { names[kind], SONDE_KIND_INTEGER,
					   .size = sizeof(uint32_t) };

	if (kind <= CONTEXT_TID)
		field.flags = SONDE_FLAG_SIGNED;
	if (kind == CONTEXT_IP || kind == CONTEXT_PTHREAD_ID || kind >= CONTEXT_NAMESPACES)
		field.size = sizeof(uint64_t);
	if (kind == CONTEXT_IP)
		field.flags = SONDE_FLAG_HEX;
	if (kind == CONTEXT_PROCNAME)
		field = (struct sonde_trace_field){ names[kind], SONDE_KIND_ARRAY, 1,
						    SONDE_FLAG_TEXT | SONDE_FLAG_SIGNED,
						    .count = THREAD_NAME_SIZE + 1 };
	return field;
}

void context_set_init(struct context_set *set, const struct channel_config *channel)
{
	/* Spans and calls are paired by thread, so a tid is added. Readers do not print it. */
	bool needs_thread = !memchr(channel->contexts, CONTEXT_VTID, channel->context_count) &&
			    !memchr(channel->contexts, CONTEXT_TID, channel->context_count);
	int offset = 0;

	*set = (struct context_set){ .caller_offset = -1, .kinds = { CONTEXT_VTID } };
	memcpy(set->kinds + needs_thread, channel->contexts, channel->context_count);
	for (uint32_t i = 0; i < channel->context_count + needs_thread; i++) {
		uint8_t kind = set->kinds[i];

		set->fields[i] = field_of(kind);
		set->caller_offset = kind == CONTEXT_IP ? offset : set->caller_offset;
		set->has_pid |= kind == CONTEXT_VPID;
		set->has_namespaces |= kind >= CONTEXT_NAMESPACES;
		offset += (int)(set->fields[i].size * MAX(set->fields[i].count, 1));
	}
	set->hides_thread = needs_thread;
	if (needs_thread)
		set->fields[0].name = CTF_THREAD_FIELD;
}

static uint64_t number_of(uint8_t kind, struct context_source source)
{
	if (kind >= CONTEXT_NAMESPACES)
		return source.namespaces[kind - CONTEXT_NAMESPACES];
	if (kind >= CONTEXT_GROUPS)
		return source.thread->groups[kind - CONTEXT_GROUPS];
	if (kind >= CONTEXT_USERS)
		return source.thread->users[kind - CONTEXT_USERS];
	if (kind == CONTEXT_PTHREAD_ID)
		return source.thread->pthread_id;
	return (uint64_t)(kind == CONTEXT_VPID || kind == CONTEXT_PID ? source.pid
								      : source.thread->tid);
}

size_t context_set_write(const struct context_set *set, struct context_source source,
			 uint8_t bytes[CONTEXTS_SIZE])
{
	struct sonde_trace_value values[MOST_CONTEXTS + 1];

	for (size_t i = 0; set->fields[i].kind; i++)
		values[i] = (struct sonde_trace_value){ number_of(set->kinds[i], source),
							source.thread->name };
	return (size_t)(payload_put(bytes, bytes + CONTEXTS_SIZE - PAYLOAD_SLACK, set->fields,
				    values) -
			bytes);
}

void thread_contexts_init(struct thread_contexts *contexts, const struct context_set *set,
			  struct context_source source, int pool)
{
	const uint16_t marker = CTF_EXTENDED_HEADER;
	struct ctf_thread_identity identity =
		identity_of_thread(source.thread, pool, &contexts->needs_identity_once);
	size_t size = context_set_write(set, source, contexts->bytes);
	size_t hidden = set->hides_thread ? sizeof(uint32_t) : 0;
	uint8_t *place = contexts->bytes + hidden;

	/* No reader prints the hidden tid, so it can be that of the session's pid namespace. */
	if (hidden && !set->has_pid && !(identity.tid & CTF_FOREIGN_ID)) {
		memcpy(contexts->bytes, &identity.tid, sizeof(identity.tid));
		contexts->needs_identity_once = true;
	}
	memmove(place + IDENTITY_SIZE, place, size - hidden);
	memcpy(mempcpy(place, &marker, sizeof(marker)), &identity, sizeof(identity));
	contexts->size = (uint32_t)(size + IDENTITY_SIZE);
	contexts->header_size = (uint32_t)(hidden + IDENTITY_SIZE);
	contexts->caller_offset =
		set->caller_offset < 0 ? -1 : set->caller_offset + (int)IDENTITY_SIZE;
}

void thread_contexts_drop_identity(struct thread_contexts *contexts)
{
	uint8_t *rest = contexts->bytes + contexts->header_size;

	memmove(rest - IDENTITY_SIZE, rest, contexts->size - contexts->header_size);
	contexts->size -= IDENTITY_SIZE;
	contexts->header_size -= IDENTITY_SIZE;
	contexts->caller_offset -= contexts->caller_offset < 0 ? 0 : (int)IDENTITY_SIZE;
	contexts->needs_identity_once = false;
}
