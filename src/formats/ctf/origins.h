/*
 * Groups the CTF traces that are read together by host, and tells the pid namespace of each trace's
 * process and thread ids.
 */
#pragma once

#include "formats/ctf/reader.h"
#include "model/profile.h"

struct ctf_origin {
	const struct ctf_trace *trace;
	host_id host;
	uint64_t pid_namespace; /* of its ids; 0 for the host's own */
	/*
	 * The namespace of the ids in sched_* fields, which are the host's even if the tracer is in
	 * a container.
	 */
	uint64_t scheduler_namespace;
	/* Of a trace that has one process's events alone, as LTTng's per-pid buffers give: */
	int32_t pid;	  /* or -1 */
	uint64_t process; /* the same in all the snapshots and chunks of that trace; or 0 */
	bool is_kernel;
	bool has_identities; /* in its event headers, which say more than a pid_ns context */
};

/* All zeroes is empty. */
struct ctf_origins {
	const struct ctf_reader *reader;
	VECTOR(struct ctf_origin) origins;
	struct map by_trace;
};

/* If the traces are of several hosts, it adds those to the profile. */
void ctf_origins_init(struct ctf_origins *origins, const struct ctf_reader *reader,
		      struct profile *profile);
void ctf_origins_deinit(struct ctf_origins *origins);

static inline const struct ctf_origin *ctf_origin_of(const struct ctf_origins *origins,
						     const struct ctf_trace *trace)
{
	return map_get(&origins->by_trace, (uintptr_t)trace);
}

/* Whether a process's trace has events that are still to be read. */
bool ctf_origin_goes_on(const struct ctf_origins *origins, const struct ctf_origin *origin);
/* Once all is read, moves each host's end from its last event to that of its last packet. */
void ctf_origins_settle_ends(const struct ctf_origins *origins, int64_t clock_offset,
			     struct profile *profile);

/* Equal for two traces in which a pid and a pid namespace mean the same. */
uint64_t ctf_scope_of_pids(const struct ctf_metadata *metadata);
