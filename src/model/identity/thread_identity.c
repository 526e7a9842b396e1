#include "model/identity/thread_identity.h"

static uint64_t key_of(host_id host, uint32_t number, uint32_t ordinal, uint32_t other)
{
	uint64_t key = (uint64_t)host << 32 | number;

	return ordinal || other ? hash_mix(hash_mix(1, key), (uint64_t)ordinal << 32 | other) : key;
}

uint64_t thread_key(const struct profile *profile, thread_id id)
{
	const struct thread *thread = &profile->threads.items[id];

	return key_of(thread->host, (uint32_t)thread->tid, thread->ordinal,
		      thread->tid ? 0 : thread->name);
}

uint64_t process_key(const struct profile *profile, thread_id id)
{
	const struct thread *thread = &profile->threads.items[id];

	return key_of(thread->host, (uint32_t)thread->pid, thread->process_ordinal, 0);
}

uint64_t host_key(const struct profile *profile, thread_id id, uint32_t number)
{
	return key_of(thread_host(profile, id), number, 0, 0);
}

const char *host_name(const struct profile *profile, host_id host)
{
	return host ? profile_text(profile, profile->hosts.items[host - 1].name) : "";
}

uint64_t thread_host_end(const struct profile *profile, thread_id id)
{
	host_id host = thread_host(profile, id);

	return host ? MIN(profile->hosts.items[host - 1].end_time, profile->end_time)
		    : profile->end_time;
}
