/*
 * Two traces are of one host if they have one host name, and their clocks do not name two boots:
 * many machines are called "localhost". A trace with no host name joins the only host that it can.
 */
#include "formats/ctf/hosts.h"

#include "base/text.h"
#include "common/protocol.h"

/* Either is "" if it is unknown. */
struct host_identity {
	const char *name;
	const char *boot_id;
};

typedef VECTOR(struct host_identity) host_identity_vector;

static const char *env_value(const struct ctf_metadata *metadata, const char *name)
{
	const char *value = ctf_environment(metadata, name);

	return value ? value : "";
}

/* LTTng and Sonde give their monotonic clock the boot's id. perf has "host" for the name. */
static struct host_identity host_identity_of(const struct ctf_metadata *metadata)
{
	struct host_identity identity = { env_value(metadata, "hostname"), "" };

	if (!*identity.name)
		identity.name = env_value(metadata, "host");
	vector_each(clock, &metadata->clocks) {
		if (clock->uuid && !strcmp(clock->name, "monotonic"))
			identity.boot_id = clock->uuid;
	}
	return identity;
}

static uint64_t hash_text(const char *text)
{
	return hash_bytes(text, strlen(text));
}

static uint64_t process_of(const struct ctf_metadata *metadata)
{
	if (!ctf_environment(metadata, "vpid"))
		return 0;
	return (*metadata->uuid ? hash_text(metadata->uuid) : hash_mix(0, (uintptr_t)metadata)) |
	       (uint64_t)1 << 63;
}

uint64_t ctf_scope_of_pids(const struct ctf_metadata *metadata)
{
	struct host_identity identity = host_identity_of(metadata);

	return hash_mix(hash_mix(hash_text(identity.name), hash_text(identity.boot_id)),
			process_of(metadata) +
				hash_text(env_value(metadata, CTF_ENV_PID_NAMESPACE)));
}

static bool could_be(struct host_identity known, struct host_identity identity)
{
	return (!*identity.name || !strcmp(known.name, identity.name)) &&
	       (!*identity.boot_id || !*known.boot_id || !strcmp(known.boot_id, identity.boot_id));
}

static host_id find_host(host_identity_vector *identities, struct host_identity identity)
{
	struct host_identity *found = NULL;
	size_t count = 0;

	vector_each(known, identities) {
		if (!strcmp(known->name, identity.name) &&
		    !strcmp(known->boot_id, identity.boot_id))
			return (host_id)(known - identities->items) + 1;
		if (could_be(*known, identity)) {
			found = known;
			count++;
		}
	}
	if (count != 1) {
		vector_push(identities, identity);
		return (host_id)identities->count;
	}
	found->boot_id = *found->boot_id ? found->boot_id : identity.boot_id;
	return (host_id)(found - identities->items) + 1;
}

static void name_hosts(const host_identity_vector *identities, struct profile *profile)
{
	vector_each(identity, identities) {
		const char *name = *identity->name ? identity->name : "[unknown]";
		unsigned namesakes = 0;

		for (const struct host_identity *earlier = identities->items; earlier < identity;
		     earlier++)
			namesakes += !strcmp(earlier->name, identity->name);
		AUTO_FREE char *label =
			namesakes ? string_format("%s#%u", name, namesakes + 1) : string_copy(name);

		vector_push(&profile->hosts,
			    { strings_intern_printable(&profile->strings, label), 0 });
	}
}

/* Traces with both a host name and a boot id go first, so that the others can join them. */
static void assign_hosts(struct ctf_hosts *hosts, struct profile *profile)
{
	CLEANUP(free_pointer_at) host_identity_vector identities = { 0 };

	for (int unknowns = 0; unknowns < 4; unknowns++) {
		vector_each(tracer, &hosts->tracers) {
			struct host_identity identity = host_identity_of(&tracer->trace->metadata);

			if (2 * !*identity.name + !*identity.boot_id == unknowns)
				tracer->host = find_host(&identities, identity);
		}
	}
	if (identities.count > 1) {
		name_hosts(&identities, profile);
		return;
	}
	vector_each(tracer, &hosts->tracers)
		tracer->host = 0;
}

/* If all of a host's traces are from one container, its ids count as the host's own. */
static void drop_lone_namespaces(struct ctf_hosts *hosts, size_t host_count)
{
	AUTO_FREE const struct ctf_tracer **firsts =
		NEW_ARRAY(const struct ctf_tracer *, host_count + 1);
	AUTO_FREE bool *is_mixed = NEW_ARRAY(bool, host_count + 1);

	vector_each(tracer, &hosts->tracers) {
		if (!firsts[tracer->host])
			firsts[tracer->host] = tracer;
		is_mixed[tracer->host] |=
			tracer->pid_namespace != firsts[tracer->host]->pid_namespace;
	}
	vector_each(tracer, &hosts->tracers) {
		if (is_mixed[tracer->host] || !tracer->pid_namespace)
			continue;
		tracer->pid_namespace = 0;
		tracer->scheduler_namespace = INITIAL_PID_NAMESPACE;
	}
}

static struct ctf_tracer describe(const struct ctf_trace *trace)
{
	const struct ctf_metadata *metadata = &trace->metadata;
	const char *pid = ctf_environment(metadata, "vpid");
	const char *inode = env_value(metadata, CTF_ENV_PID_NAMESPACE);
	uint64_t pid_namespace = strtoull(inode, NULL, 10);

	return (struct ctf_tracer){
		trace,
		.pid_namespace = pid_namespace == INITIAL_PID_NAMESPACE ? 0 : pid_namespace,
		.pid = pid ? (int32_t)strtol(pid, NULL, 10) : -1,
		.process = process_of(metadata),
		.is_kernel = !strcmp(env_value(metadata, "domain"), "kernel"),
		.has_identities = *inode,
	};
}

void ctf_hosts_init(struct ctf_hosts *hosts, const struct ctf_reader *reader,
		    struct profile *profile)
{
	*hosts = (struct ctf_hosts){ .reader = reader };
	vector_each(trace, &reader->traces)
		vector_push(&hosts->tracers, describe(*trace));
	vector_each(tracer, &hosts->tracers)
		map_put(&hosts->by_trace, (uintptr_t)tracer->trace, tracer);
	assign_hosts(hosts, profile);
	drop_lone_namespaces(hosts, profile->hosts.count);
}

void ctf_hosts_deinit(struct ctf_hosts *hosts)
{
	vector_deinit(&hosts->tracers);
	map_deinit(&hosts->by_trace);
}

bool ctf_tracer_has_more_events(const struct ctf_hosts *hosts, const struct ctf_tracer *tracer)
{
	vector_each(entry, &hosts->reader->heap) {
		const struct ctf_stream *stream = entry->item;

		if (ctf_tracer_of(hosts, stream->file->trace)->process == tracer->process)
			return true;
	}
	return false;
}

/* Packets that have no end leave the host to last as long as all the traces do. */
void ctf_hosts_set_end_times(const struct ctf_hosts *hosts, int64_t clock_offset,
			     struct profile *profile)
{
	vector_each(stream, &hosts->reader->streams) {
		host_id id = ctf_tracer_of(hosts, stream->file->trace)->host;
		uint64_t cycles = stream->decoder.roles[CTF_PACKET_END];

		if (!id || !stream->class || !stream->class->clock)
			continue;
		struct host *host = &profile->hosts.items[id - 1];
		int64_t end = ctf_clock_time(stream->class->clock, cycles);

		if (!cycles || cycles == UINT64_MAX)
			host->end_time = stream->event.class ? UINT64_MAX : host->end_time;
		else if (end > clock_offset)
			host->end_time =
				MAX(host->end_time, (uint64_t)end - (uint64_t)clock_offset);
	}
}
