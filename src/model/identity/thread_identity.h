/*
 * Which threads, processes and CPUs are the same. A number alone does not say: two hosts have the
 * same ones, so do two pid namespaces, and a host gives a number out again. Whatever adds up or
 * pairs by one of them goes by a key from here.
 */
#pragma once

#include "model/profile.h"

/* One for each real thread, whatever its names. Each CPU has an idle thread of its own. */
uint64_t thread_key(const struct profile *profile, thread_id id);
/* Of the thread's process. A host's threads whose process is unknown share one. */
uint64_t process_key(const struct profile *profile, thread_id id);
/* For a number that means something on the thread's host alone, such as a CPU's. */
uint64_t host_key(const struct profile *profile, thread_id id, uint32_t number);

/* "" unless the profile has several hosts. */
const char *host_name(const struct profile *profile, host_id host);
/* When the input ends for the thread's host. */
uint64_t thread_host_end(const struct profile *profile, thread_id id);

static inline host_id thread_host(const struct profile *profile, thread_id id)
{
	return profile->threads.items[id].host;
}

static inline bool thread_is_known(const struct profile *profile, thread_id id)
{
	return profile->threads.items[id].tid >= 0;
}
